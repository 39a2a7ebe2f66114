package bench;

import com.fasterxml.jackson.annotation.JsonInclude;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A valid transfer request. Components are named as in the JSON. */
@JsonInclude(JsonInclude.Include.NON_NULL)
record Request(String order_id, String location_id, List<Item> items, Long version, boolean cancelled) {
  record Item(String sku, long quantity) {}

  /** By SKU, in order of first appearance. */
  static Map<String, Long> totals(Iterable<Request> requests) {
    Map<String, Long> totals = new LinkedHashMap<>();
    for (Request request : requests) {
      for (Item item : request.items) totals.merge(item.sku, item.quantity, Math::addExact);
    }
    return totals;
  }

  boolean sameContent(Request other) {
    return cancelled == other.cancelled && totals(List.of(this)).equals(totals(List.of(other)));
  }
}
