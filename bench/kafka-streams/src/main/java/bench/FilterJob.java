package bench;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;

/** Parses JSON with no validation, keeps requests whose first quantity is even, and emits each one's total units. */
final class FilterJob {
  record Order(String order_id, String location_id, List<Request.Item> items) {}

  record Summary(String order_id, String location_id, long units) {}

  private static final ObjectReader ORDERS =
      Json.MAPPER.readerFor(Order.class).without(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);

  static void define(StreamsBuilder builder, Settings settings) {
    builder.stream(settings.input(), Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
        .mapValues(FilterJob::parse)
        .filter((key, order) -> order.items().get(0).quantity() % 2 == 0)
        .mapValues(FilterJob::summarize)
        .to(settings.topic("results"), Produced.with(Serdes.ByteArray(), Serdes.ByteArray()));
  }

  private static Order parse(byte[] json) {
    try {
      return ORDERS.readValue(json);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  private static byte[] summarize(Order order) {
    long units = 0;
    for (Request.Item item : order.items()) units += item.quantity();
    return Json.write(new Summary(order.order_id(), order.location_id(), units));
  }
}
