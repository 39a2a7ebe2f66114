package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.internals.ByteUtils;

/** Compact forms for the repartition topic and the stores, so that JSON is parsed once. */
final class Binary {
  static final Serde<Request> REQUEST = Serdes.serdeFrom(
      (topic, request) -> finish(put(bufferFor(request), request)),
      (topic, bytes) -> request(ByteBuffer.wrap(bytes)));

  static final Serde<Remembered> REMEMBERED =
      Serdes.serdeFrom((topic, order) -> encode(order), (topic, bytes) -> remembered(ByteBuffer.wrap(bytes)));

  private static byte[] encode(Remembered order) {
    ByteBuffer buffer = bufferFor(order.request());
    buffer.putLong(order.batch().getMostSignificantBits()).putLong(order.batch().getLeastSignificantBits());
    ByteUtils.writeVarint(order.position(), buffer);
    ByteUtils.writeVarlong(order.timestamp(), buffer);
    putVersion(buffer, order.version());
    return finish(put(buffer, order.request()));
  }

  private static Remembered remembered(ByteBuffer buffer) {
    UUID batch = new UUID(buffer.getLong(), buffer.getLong());
    return new Remembered(
        batch, ByteUtils.readVarint(buffer), ByteUtils.readVarlong(buffer), version(buffer), request(buffer));
  }

  private static ByteBuffer put(ByteBuffer buffer, Request request) {
    putText(buffer, request.order_id());
    putText(buffer, request.location_id());
    ByteUtils.writeVarint(request.items().size(), buffer);
    for (Request.Item item : request.items()) {
      putText(buffer, item.sku());
      ByteUtils.writeVarlong(item.quantity(), buffer);
    }
    putVersion(buffer, request.version());
    return buffer.put((byte) (request.cancelled() ? 1 : 0));
  }

  private static Request request(ByteBuffer buffer) {
    String order = text(buffer);
    String location = text(buffer);
    int count = ByteUtils.readVarint(buffer);
    List<Request.Item> items = new ArrayList<>(count);
    while (count-- > 0) items.add(new Request.Item(text(buffer), ByteUtils.readVarlong(buffer)));
    return new Request(order, location, items, version(buffer), buffer.get() == 1);
  }

  private static ByteBuffer bufferFor(Request request) {
    int size = 80 + 3 * (request.order_id().length() + request.location_id().length());
    for (Request.Item item : request.items()) size += 15 + 3 * item.sku().length();
    return ByteBuffer.allocate(size);
  }

  private static byte[] finish(ByteBuffer buffer) {
    return Arrays.copyOf(buffer.array(), buffer.position());
  }

  private static void putVersion(ByteBuffer buffer, Long version) {
    ByteUtils.writeVarlong(version == null ? -1 : version, buffer);
  }

  private static Long version(ByteBuffer buffer) {
    long version = ByteUtils.readVarlong(buffer);
    return version < 0 ? null : version;
  }

  private static void putText(ByteBuffer buffer, String text) {
    byte[] bytes = text.getBytes(UTF_8);
    ByteUtils.writeVarint(bytes.length, buffer);
    buffer.put(bytes);
  }

  private static String text(ByteBuffer buffer) {
    int length = ByteUtils.readVarint(buffer);
    int start = buffer.position();
    buffer.position(start + length);
    return new String(buffer.array(), start, length, UTF_8);
  }
}
