package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.Stores;

/** Validates requests, moves them to their warehouse's task unless they are keyed by it, and batches them. */
final class WarehouseJob {
  record Output(String topic, byte[] value) {}

  private static final Serde<Output> OUTPUT = Serdes.serdeFrom((topic, output) -> output.value(), (topic, bytes) -> null);

  static void define(StreamsBuilder builder, Settings settings) {
    builder.addStateStore(
        Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore(Batcher.ORDERS), Serdes.String(), Binary.REMEMBERED)
            .withCachingEnabled());
    builder.addStateStore(
        Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore(Batcher.OPEN), Serdes.String(), Serdes.String())
            .withCachingEnabled());

    KStream<String, Object> checked = builder
        .stream(settings.input(), Consumed.with(Serdes.String(), Serdes.ByteArray()))
        .process(() -> new Validator(settings.keyed()));
    checked.filterNot((key, value) -> value instanceof Request)
        .mapValues(value -> (byte[]) value)
        .to(settings.topic("dead-letters"), Produced.with(Serdes.String(), Serdes.ByteArray()));

    KStream<String, Request> requests =
        checked.filter((key, value) -> value instanceof Request).mapValues(value -> (Request) value);
    if (!settings.keyed()) {
      requests = requests.repartition(Repartitioned.with(Serdes.String(), Binary.REQUEST).withName("by-warehouse"));
    }
    requests.process(() -> new Batcher(settings), Batcher.ORDERS, Batcher.OPEN)
        .to((key, output, context) -> output.topic(), Produced.with(Serdes.String(), OUTPUT));
  }

  /** Forwards a request under its warehouse, or else the original record with the cause in a header. */
  private static final class Validator extends ContextualProcessor<String, byte[], String, Object> {
    private final boolean keyed;

    Validator(boolean keyed) {
      this.keyed = keyed;
    }

    @Override
    public void process(Record<String, byte[]> record) {
      try {
        Request request = RequestParser.parse(record.value());
        RequestParser.require(!keyed || request.location_id().equals(record.key()), "the key is not location_id");
        context().forward(new Record<>(request.location_id(), request, record.timestamp()));
      } catch (IOException error) {
        record.headers().add("error", error.getMessage().getBytes(UTF_8));
        context().forward(record);
      }
    }
  }
}
