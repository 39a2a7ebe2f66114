package bench;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** The rules of the warehouse example's schema, applied in one pass of Jackson's streaming parser. */
final class RequestParser {
  private static final long MAX_SAFE_INTEGER = (1L << 53) - 1;

  static Request parse(byte[] json) throws IOException {
    require(json != null, "the value is missing");
    try (JsonParser parser = Json.MAPPER.getFactory().createParser(json)) {
      require(parser.nextToken() == JsonToken.START_OBJECT, "a request must be an object");
      String order = null;
      String location = null;
      List<Request.Item> items = List.of();
      Long version = null;
      boolean cancelled = false;
      for (String field; (field = parser.nextFieldName()) != null; ) {
        if (parser.nextToken() == JsonToken.VALUE_NULL) continue;
        switch (field) {
          case "order_id" -> order = id(parser);
          case "location_id" -> location = id(parser);
          case "items" -> items = items(parser);
          case "version" -> version = integer(parser, 0);
          case "cancelled" -> cancelled = parser.getBooleanValue();
          default -> parser.skipChildren();
        }
      }
      require(parser.nextToken() == null, "text follows the request");
      require(order != null && location != null, "order_id and location_id are required");
      require(cancelled || !items.isEmpty(), "items must hold at least one item");
      return new Request(order, location, items, version, cancelled);
    }
  }

  private static List<Request.Item> items(JsonParser parser) throws IOException {
    require(parser.currentToken() == JsonToken.START_ARRAY, "items must be an array");
    List<Request.Item> items = new ArrayList<>(4);
    while (parser.nextToken() != JsonToken.END_ARRAY) {
      require(parser.currentToken() == JsonToken.START_OBJECT, "an item must be an object");
      String sku = null;
      long quantity = 0;
      for (String field; (field = parser.nextFieldName()) != null; ) {
        parser.nextToken();
        switch (field) {
          case "sku" -> sku = id(parser);
          case "quantity" -> quantity = integer(parser, 1);
          default -> parser.skipChildren();
        }
      }
      require(sku != null && quantity > 0, "an item needs a sku and a quantity");
      items.add(new Request.Item(sku, quantity));
    }
    return items;
  }

  private static String id(JsonParser parser) throws IOException {
    if (parser.currentToken() != JsonToken.VALUE_STRING) return Long.toString(integer(parser, -MAX_SAFE_INTEGER));
    require(parser.getTextLength() > 0, "an id must not be empty");
    return parser.getText();
  }

  private static long integer(JsonParser parser, long least) throws IOException {
    long value = parser.getLongValue();
    boolean whole = parser.currentToken() == JsonToken.VALUE_NUMBER_INT || parser.getDoubleValue() == value;
    if (whole && value >= least && value <= MAX_SAFE_INTEGER) return value;
    throw new Invalid(parser.currentName() + " must be an integer from " + least + ", below 2^53");
  }

  static void require(boolean holds, String rule) throws Invalid {
    if (!holds) throw new Invalid(rule);
  }

  /** Has no stack trace, so that bad input is cheap. */
  static final class Invalid extends IOException {
    Invalid(String rule) {
      super(rule);
    }

    @Override
    public Throwable fillInStackTrace() {
      return this;
    }
  }
}
