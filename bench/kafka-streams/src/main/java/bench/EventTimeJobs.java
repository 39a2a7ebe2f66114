package bench;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Map;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Branched;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Named;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindows;

/** The sizes are those of bench/input/event-times.ts. */
final class EventTimeJobs {
  record Order(String order_id) {}

  private static final Serde<String> TEXT = Serdes.String();
  private static final Duration WINDOW = Duration.ofSeconds(10);
  private static final Duration WITHIN = Duration.ofSeconds(1);
  private static final Duration GRACE = Duration.ofSeconds(1);
  private static final ObjectReader ORDERS =
      Json.MAPPER.readerFor(Order.class).without(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);

  /** Final results through suppress, which keeps the cache in front of RocksDB, where emit-on-close turns it off. */
  static void windowedCount(StreamsBuilder builder, Settings settings) {
    input(builder, settings)
        .groupByKey()
        .windowedBy(TimeWindows.ofSizeAndGrace(WINDOW, GRACE))
        .count(Materialized.with(TEXT, Serdes.Long()))
        .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()))
        .toStream()
        .map((key, count) -> KeyValue.pair(key.key(), key.window().start() + " " + count))
        .to(settings.topic("results"), Produced.with(TEXT, TEXT));
  }

  static void tableJoin(StreamsBuilder builder, Settings settings) {
    var sides = sides(builder, settings, 8);
    sides.get("side-left")
        .join(sides.get("side-right").toTable(Materialized.with(TEXT, TEXT)), (id, latest) -> id + " " + latest)
        .to(settings.topic("results"), Produced.with(TEXT, TEXT));
  }

  static void streamJoin(StreamsBuilder builder, Settings settings) {
    var sides = sides(builder, settings, 2);
    sides.get("side-left")
        .join(sides.get("side-right"), (id, other) -> id + " " + other,
            JoinWindows.ofTimeDifferenceAndGrace(WITHIN, GRACE), StreamJoined.with(TEXT, TEXT, TEXT))
        .to(settings.topic("results"), Produced.with(TEXT, TEXT));
  }

  private static KStream<String, byte[]> input(StreamsBuilder builder, Settings settings) {
    return builder.stream(settings.input(), Consumed.with(TEXT, Serdes.ByteArray()));
  }

  private static Map<String, KStream<String, String>> sides(StreamsBuilder builder, Settings settings, int parts) {
    return input(builder, settings)
        .mapValues(EventTimeJobs::orderId)
        .split(Named.as("side-"))
        .branch((key, id) -> id.charAt(id.length() - 1) % parts == 0, Branched.as("right"))
        .defaultBranch(Branched.as("left"));
  }

  private static String orderId(byte[] json) {
    try {
      return ORDERS.<Order>readValue(json).order_id();
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
