package bench;

import java.util.UUID;

/** An order as last seen, with the batch that holds or carried it and the highest version so far. */
record Remembered(UUID batch, int position, long timestamp, Long version, Request request) {
  /** The batch of an order that was cancelled before it was sent. */
  static final UUID NO_BATCH = new UUID(0, 0);
}
