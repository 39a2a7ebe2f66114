package bench;

import java.time.Duration;

record Settings(
    String brokers, String group, String input, String prefix, boolean keyed, int maxSize, long idleMs, long maxWaitMs) {

  static Settings fromEnvironment() {
    return new Settings(
        System.getenv("KAFKA_BROKERS"),
        System.getenv("BENCH_GROUP"),
        System.getenv("WAREHOUSE_INPUT_TOPIC"),
        System.getenv("WAREHOUSE_TOPIC_PREFIX"),
        Boolean.parseBoolean(System.getenv("WAREHOUSE_KEYED")),
        Integer.parseInt(System.getenv("WAREHOUSE_MAX_SIZE")),
        millis("WAREHOUSE_IDLE"),
        millis("WAREHOUSE_MAX_WAIT"));
  }

  String topic(String suffix) {
    return prefix + "-" + suffix;
  }

  private static long millis(String variable) {
    return Duration.parse("PT" + System.getenv(variable)).toMillis();
  }
}
