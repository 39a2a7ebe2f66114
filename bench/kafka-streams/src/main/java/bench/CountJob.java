package bench;

import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;

/**
 * Counts records by key without reading their values. It emits a changed key's count, as decimal text, when the cache
 * is flushed: once per commit, or sooner if the key is evicted.
 */
final class CountJob {
  static void define(StreamsBuilder builder, Settings settings) {
    builder.stream(settings.input(), Consumed.with(Serdes.String(), Serdes.ByteArray()))
        .groupByKey()
        .count(Materialized.as("counts"))
        .toStream()
        .mapValues(count -> Long.toString(count))
        .to(settings.topic("results"), Produced.with(Serdes.String(), Serdes.String()));
  }
}
