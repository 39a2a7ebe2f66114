import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.time.Instant;
import java.util.*;
import java.util.function.BiFunction;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.serialization.*;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.processor.api.*;
import org.apache.kafka.streams.state.*;
import org.apache.kafka.streams.test.TestRecord;

/** Reads a history from each line, runs it on Kafka Streams' test driver, and prints what each record caused. */
public class Oracle {
  static final ObjectMapper JSON = new ObjectMapper();
  static final Serde<String> TEXT = Serdes.String();
  static final Duration HOUR = Duration.ofHours(1);
  static final ValueJoiner<String, String, String> JOINED = (left, right) -> left + "&" + right;
  static final Aggregator<String, String, String> PLUS = (key, value, total) -> total + "+" + value;
  static final Aggregator<String, String, String> MINUS = (key, value, total) -> total + "-" + value;
  static final Reducer<String> APPEND = (total, value) -> total + "+" + value;

  final StreamsBuilder builder = new StreamsBuilder();
  final Set<String> inputs = new HashSet<>();
  final JsonNode sizes;

  Oracle(JsonNode sizes) {
    this.sizes = sizes;
  }

  public static void main(String[] args) throws Exception {
    System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "error");
    BufferedReader lines = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = lines.readLine()) != null; ) {
      JsonNode history = JSON.readTree(line);
      System.out.println(new Oracle(history.get("sizes")).run(history.get("operator").asText(), history.get("records")));
    }
  }

  ArrayNode run(String operator, JsonNode records) {
    define(operator);
    Properties config = new Properties();
    config.put(StreamsConfig.DEFAULT_KEY_SERDE_CLASS_CONFIG, TEXT.getClass());
    config.put(StreamsConfig.DEFAULT_VALUE_SERDE_CLASS_CONFIG, TEXT.getClass());
    config.put(StreamsConfig.STATESTORE_CACHE_MAX_BYTES_CONFIG, 0);
    config.put(StreamsConfig.DSL_STORE_SUPPLIERS_CLASS_CONFIG, BuiltInDslStoreSuppliers.InMemoryDslStoreSuppliers.class);
    config.put(StreamsConfig.InternalConfig.EMIT_INTERVAL_MS_KSTREAMS_WINDOWED_AGGREGATION, 0L);
    config.put(StreamsConfig.InternalConfig.EMIT_INTERVAL_MS_KSTREAMS_OUTER_JOIN_SPURIOUS_RESULTS_FIX, 0L);
    ArrayNode steps = JSON.createArrayNode();
    try (TopologyTestDriver driver = new TopologyTestDriver(builder.build(), config)) {
      for (JsonNode record : records) {
        String side = record.get("side").asText();
        var headers = new RecordHeaders().add("serial", String.valueOf(steps.size()).getBytes());
        if (inputs.contains(side)) {
          driver.createInputTopic(side, TEXT.serializer(), TEXT.serializer()).pipeInput(new TestRecord<>(
              record.get("key").textValue(), record.get("value").textValue(), headers, record.get("ts").asLong()));
        }
        ArrayNode results = steps.addArray();
        for (String output : List.of("first", "second")) {
          for (var each : driver.createOutputTopic(output, TEXT.deserializer(), TEXT.deserializer()).readRecordsToList()) {
            add(results, output, each.key(), each.value(), each.timestamp(), each.headers().lastHeader("serial"));
          }
        }
      }
      if (List.of("tumbling", "hopping", "sliding").contains(operator)) {
        long one = records.get(3).get("ts").asLong(), other = records.get(9).get("ts").asLong();
        ArrayNode results = steps.addArray();
        try (var windows = driver.<String, String>getWindowStore("first").fetch("a", Math.min(one, other), Math.max(one, other))) {
          windows.forEachRemaining(each -> add(results, "query", "a", each.value, each.key, null));
        }
      }
    }
    return steps;
  }

  static void add(ArrayNode results, String output, String key, String value, long ts, Header serial) {
    results.addObject().put("output", output).put("key", key).put("value", value).put("ts", ts)
        .put("serial", serial == null ? null : new String(serial.value()));
  }

  void define(String operator) {
    switch (operator) {
      case "map" -> emit(both().map((key, value) -> KeyValue.pair(letter(value), key)));
      case "flatMap" -> emit(both().flatMap((key, value) ->
          (value == null ? "" : value).chars().mapToObj(part -> KeyValue.pair(Character.toString(part), key)).toList()));
      case "selectKey" -> emit(both().selectKey((key, value) -> letter(value)).groupByKey().reduce(APPEND));
      case "headers" -> emit(both().processValues(AddHeader::new));
      case "route" -> both().to((key, value, context) -> "a".equals(letter(value)) ? "second" : "first");
      case "extractor" -> emit(both(Consumed.with((record, time) -> record.value() == null
          ? record.timestamp() : Long.parseLong(((String) record.value()).substring(1)) % 7)).groupByKey().count());

      case "table" -> emit(table("left"));
      case "toTable" -> emit(both().selectKey((key, value) -> letter(value) == null ? key : letter(value)).toTable());
      case "table-filter" -> emit(table("left").filter((key, value) -> letter(value) != null));
      case "table-mapValues" -> emit(table("left").mapValues(Oracle::letter));
      case "count" -> emit(both().groupByKey().count());
      case "reduce" -> emit(both().groupByKey().reduce(APPEND));
      case "aggregate" -> emit(both().groupByKey()
          .aggregate(() -> "0", (key, value, total) -> letter(value) == null ? null : total + "+" + value));
      case "regroup-count" -> emit(byLetter(table("left")).count());
      case "regroup-reduce" -> emit(byLetter(table("left")).reduce(APPEND, (total, value) -> total + "-" + value));
      case "regroup-aggregate" -> emit(byLetter(table("left")).aggregate(() -> "0", PLUS, MINUS));

      case "tumbling" -> windowed((grouped, output) ->
          grouped.windowedBy(tumbling()).emitStrategy(strategy(output)).reduce(APPEND, kept(output)));
      case "hopping" -> windowed((grouped, output) -> grouped.windowedBy(tumbling().advanceBy(ms("advance")))
          .emitStrategy(strategy(output)).aggregate(() -> "0", PLUS, kept(output)));
      case "sliding" -> windowed((grouped, output) -> grouped
          .windowedBy(SlidingWindows.ofTimeDifferenceAndGrace(ms("size"), ms("grace")))
          .emitStrategy(strategy(output)).aggregate(() -> "0", PLUS, kept(output)));
      // By default the store forgets a session one millisecond before it closes. In memory, it loses final results too.
      case "session" -> windowed((grouped, output) -> grouped
          .windowedBy(SessionWindows.ofInactivityGapAndGrace(ms("size"), ms("grace"))).emitStrategy(strategy(output))
          .aggregate(() -> "0", PLUS, (key, total, other) -> total + "|" + other,
              Materialized.<String, String, SessionStore<Bytes, byte[]>>as(output)
                  .withStoreType(output.equals("second") ? Materialized.StoreType.ROCKS_DB : Materialized.StoreType.IN_MEMORY)
                  .withRetention(ms("size").plus(ms("grace")).plusMillis(1))));
      case "suppress" -> emit(both().toTable().suppress(held("grace")));
      case "suppress-windows" -> show(withValues().windowedBy(tumbling()).count(Materialized.with(TEXT, Serdes.Long()))
          .suppress(held("after")), "first");

      case "stream-table-inner" -> emit(stream("left").join(table("right"), JOINED));
      case "stream-table-left" -> emit(stream("left").leftJoin(table("right"), JOINED));
      case "stream-global-inner" -> emit(stream("left").join(global(), (key, value) -> letter(value), JOINED));
      case "stream-global-left" -> emit(stream("left").leftJoin(global(), (key, value) -> letter(value), JOINED));
      case "stream-stream-inner" -> emit(values("left").join(values("right"), JOINED, within()));
      case "stream-stream-left" -> emit(values("left").leftJoin(values("right"), JOINED, within()));
      case "stream-stream-outer" -> emit(values("left").outerJoin(values("right"), JOINED, within()));
      case "table-table-inner" -> emit(table("left").join(table("right"), JOINED));
      case "table-table-left" -> emit(table("left").leftJoin(table("right"), JOINED));
      case "table-table-outer" -> emit(table("left").outerJoin(table("right"), JOINED));
      case "foreign-key-inner" -> emit(table("left").join(table("right"), Oracle::letter, JOINED));
      case "foreign-key-left" -> emit(table("left").leftJoin(table("right"), Oracle::letter, JOINED));
      case "table-chain" -> emit(byLetter(table("left").filter((key, value) -> value.charAt(0) != 'b')
          .leftJoin(table("right").mapValues(Oracle::letter), JOINED)).aggregate(() -> "0", PLUS, MINUS));
      default -> throw new IllegalArgumentException("There is no operator " + operator);
    }
  }

  static String letter(String value) {
    return value == null || value.startsWith("x") ? null : value.substring(0, 1);
  }

  Duration ms(String size) {
    return Duration.ofMillis(sizes.get(size).asLong());
  }

  KStream<String, String> stream(String side) {
    inputs.add(side);
    return builder.stream(side);
  }

  KStream<String, String> both() {
    return both(Consumed.with(TEXT, TEXT));
  }

  KStream<String, String> both(Consumed<String, String> consumed) {
    inputs.addAll(List.of("left", "right"));
    return builder.stream(inputs, consumed);
  }

  KTable<String, String> table(String side) {
    inputs.add(side);
    return builder.table(side);
  }

  GlobalKTable<String, String> global() {
    inputs.add("right");
    return builder.globalTable("right");
  }

  static KGroupedTable<String, String> byLetter(KTable<String, String> table) {
    return table.groupBy((key, value) -> KeyValue.pair(letter(value), value));
  }

  /** Millrace drops null values before every aggregation. Kafka Streams lets them into some windows. */
  KGroupedStream<String, String> withValues() {
    return both().filter((key, value) -> value != null).groupByKey();
  }

  TimeWindows tumbling() {
    return TimeWindows.ofSizeAndGrace(ms("size"), ms("grace"));
  }

  /** In Kafka Streams a null value joins nothing, yet ages the records of its side. */
  KStream<String, String> values(String side) {
    return stream(side).filter((key, value) -> value != null);
  }

  /** With the grace as it is, the stores forget a record one millisecond before its last partner can come. */
  JoinWindows within() {
    Duration wide = Duration.ofMillis(100);
    return JoinWindows.ofTimeDifferenceAndGrace(wide, ms("grace").plusMillis(1)).before(ms("before")).after(ms("after"));
  }

  <K> Suppressed<K> held(String size) {
    return Suppressed.untilTimeLimit(ms(size), Suppressed.BufferConfig.unbounded());
  }

  static EmitStrategy strategy(String output) {
    return output.equals("first") ? EmitStrategy.onWindowUpdate() : EmitStrategy.onWindowClose();
  }

  static Materialized<String, String, WindowStore<Bytes, byte[]>> kept(String name) {
    return Materialized.<String, String, WindowStore<Bytes, byte[]>>as(name).withRetention(HOUR);
  }

  /** Every update goes to the first output, and final results to the second. */
  void windowed(BiFunction<KGroupedStream<String, String>, String, KTable<Windowed<String>, String>> aggregate) {
    KGroupedStream<String, String> grouped = withValues();
    for (String output : List.of("first", "second")) show(aggregate.apply(grouped, output), output);
  }

  static void show(KTable<Windowed<String>, ?> windows, String output) {
    windows.toStream()
        .map((key, value) -> KeyValue.pair(key.key(), key.window().start() + "-" + key.window().end() + ":" + value))
        .to(output, Produced.with(TEXT, TEXT));
  }

  static void emit(KTable<String, ?> table) {
    emit(table.toStream());
  }

  static void emit(KStream<String, ?> records) {
    records.mapValues(value -> value == null ? null : value.toString()).to("first", Produced.with(TEXT, TEXT));
  }

  static class AddHeader extends ContextualFixedKeyProcessor<String, String, String> {
    @Override
    public void process(FixedKeyRecord<String, String> record) {
      record.headers().add("serial", (new String(record.headers().lastHeader("serial").value()) + record.key()).getBytes());
      context().forward(record);
    }
  }
}
