package bench;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * Makes one get and one put per order, and two writes per batch. Open batches live on the heap, and a new owner rebuilds
 * them from the two stores. Remembered orders never expire.
 */
final class Batcher implements Processor<String, Request, String, WarehouseJob.Output> {
  static final String ORDERS = "orders";
  static final String OPEN = "open";

  record Batch(
      UUID batch_id, String location_id, List<String> order_ids, List<Request.Item> items, String flushed_at, String reason) {}

  record Amendment(
      UUID amendment_id, UUID batch_id, String location_id, String order_id, Request previous, Request request) {}

  private static final class Open {
    final UUID id;
    final long openedAt;
    final Map<String, Request> requests = new LinkedHashMap<>();
    long changedAt;
    int nextPosition;

    Open(UUID id, long openedAt) {
      this.id = id;
      this.openedAt = openedAt;
    }
  }

  private final Settings settings;
  private final Map<String, Open> batches = new HashMap<>();
  private ProcessorContext<String, WarehouseJob.Output> context;
  private KeyValueStore<String, Remembered> orders;
  private KeyValueStore<String, String> openRows;
  private boolean busy;

  Batcher(Settings settings) {
    this.settings = settings;
  }

  @Override
  public void init(ProcessorContext<String, WarehouseJob.Output> context) {
    this.context = context;
    orders = context.getStateStore(ORDERS);
    openRows = context.getStateStore(OPEN);
    batches.clear();
    try (var rows = openRows.all()) {
      rows.forEachRemaining(row -> restore(row.key, row.value.split(" ")));
    }
    context.schedule(Duration.ofSeconds(1), PunctuationType.WALL_CLOCK_TIME, this::sealDue);
  }

  @Override
  public void process(Record<String, Request> record) {
    busy = true;
    Request request = record.value();
    String key = prefix(record.key()) + request.order_id();
    long time = record.timestamp();
    Remembered known = orders.get(key);
    if (known == null) {
      admit(key, request, request.version(), time);
    } else if (request.version() != null && known.version() != null) {
      if (request.version() > known.version()) supersede(key, request, request.version(), time, known);
    } else {
      Long version = request.version() != null ? request.version() : known.version();
      if (time >= known.timestamp() && !request.sameContent(known.request())) {
        supersede(key, request, version, time, known);
      } else if (time > known.timestamp() || !Objects.equals(version, known.version())) {
        long latest = Math.max(time, known.timestamp());
        orders.put(key, new Remembered(known.batch(), known.position(), latest, version, known.request()));
      }
    }
  }

  private void admit(String key, Request request, Long version, long time) {
    if (request.cancelled()) {
      orders.put(key, new Remembered(Remembered.NO_BATCH, 0, time, version, request));
      return;
    }
    Open open = batches.computeIfAbsent(request.location_id(), this::open);
    orders.put(key, new Remembered(open.id, open.nextPosition++, time, version, request));
    hold(open, request);
    if (open.requests.size() >= settings.maxSize()) seal(request.location_id(), "max-size");
  }

  private void supersede(String key, Request request, Long version, long time, Remembered known) {
    String location = request.location_id();
    Open open = batches.get(location);
    boolean pending = open != null && open.id.equals(known.batch());
    if (pending && request.cancelled()) {
      open.requests.remove(request.order_id());
      open.changedAt = context.currentSystemTimeMs();
      if (open.requests.isEmpty()) close(location);
      admit(key, request, version, time);
    } else if (known.batch().equals(Remembered.NO_BATCH)) {
      admit(key, request, version, time);
    } else {
      orders.put(key, new Remembered(known.batch(), known.position(), time, version, request));
      if (pending) hold(open, request);
      else emit("amendments", location,
          new Amendment(UUID.randomUUID(), known.batch(), location, request.order_id(), known.request(), request));
    }
  }

  private void hold(Open open, Request request) {
    open.requests.put(request.order_id(), request);
    open.changedAt = context.currentSystemTimeMs();
  }

  /** A backlog is not silence: the idle flush waits for a quiet second, or for input from after the deadline. */
  private void sealDue(long now) {
    long caughtUpTo = busy ? Math.min(now, context.currentStreamTimeMs()) : now;
    busy = false;
    for (String location : List.copyOf(batches.keySet())) {
      Open open = batches.get(location);
      if (now > open.openedAt + settings.maxWaitMs()) seal(location, "max-wait");
      else if (caughtUpTo > open.changedAt + settings.idleMs()) seal(location, "idle");
    }
  }

  private void seal(String location, String reason) {
    Open open = close(location);
    List<Request.Item> items = new ArrayList<>();
    Request.totals(open.requests.values()).forEach((sku, sum) -> items.add(new Request.Item(sku, sum)));
    String now = Instant.ofEpochMilli(context.currentSystemTimeMs()).toString();
    emit("batches", location, new Batch(open.id, location, List.copyOf(open.requests.keySet()), items, now, reason));
  }

  private void emit(String suffix, String location, Object value) {
    var output = new WarehouseJob.Output(settings.topic(suffix), Json.write(value));
    context.forward(new Record<>(location, output, context.currentSystemTimeMs()));
  }

  private Open open(String location) {
    Open open = new Open(UUID.randomUUID(), context.currentSystemTimeMs());
    openRows.put(location, open.id + " " + open.openedAt);
    return open;
  }

  private Open close(String location) {
    // delete() would read the old value first.
    openRows.put(location, null);
    return batches.remove(location);
  }

  private void restore(String location, String[] row) {
    Open open = new Open(UUID.fromString(row[0]), Long.parseLong(row[1]));
    List<Remembered> pending = new ArrayList<>();
    try (var known = orders.prefixScan(prefix(location), new StringSerializer())) {
      known.forEachRemaining(order -> {
        if (order.value.batch().equals(open.id)) pending.add(order.value);
      });
    }
    pending.sort(Comparator.comparingInt(Remembered::position));
    for (Remembered order : pending) {
      hold(open, order.request());
      open.nextPosition = order.position() + 1;
    }
    batches.put(location, open);
  }

  private static String prefix(String location) {
    return location.length() + ":" + location;
  }
}
