package bench;

import java.util.Properties;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;

/** Usage: Main JOB THREADS COMMIT_MS large|default. Servers, topics and windows come from the harness's variables. */
public final class Main {
  public static void main(String[] args) {
    Settings settings = Settings.fromEnvironment();
    StreamsBuilder builder = new StreamsBuilder();
    switch (args[0]) {
      case "warehouse" -> WarehouseJob.define(builder, settings);
      case "count" -> CountJob.define(builder, settings);
      case "filter" -> FilterJob.define(builder, settings);
      case "windowed-count" -> EventTimeJobs.windowedCount(builder, settings);
      case "table-join" -> EventTimeJobs.tableJoin(builder, settings);
      case "stream-join" -> EventTimeJobs.streamJoin(builder, settings);
      default -> throw new IllegalArgumentException("There is no job " + args[0]);
    }
    Properties config = config(settings, Integer.parseInt(args[1]), Integer.parseInt(args[2]));
    if (args[3].equals("large")) config.put(StreamsConfig.ROCKSDB_CONFIG_SETTER_CLASS_CONFIG, RocksSettings.class);
    KafkaStreams streams = new KafkaStreams(builder.build(config), config);
    streams.setStateListener((state, before) -> {
      if (state == KafkaStreams.State.ERROR) Runtime.getRuntime().halt(1);
    });
    Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
    streams.start();
  }

  private static Properties config(Settings settings, int threads, int commitMs) {
    Properties config = new Properties();
    config.put(StreamsConfig.APPLICATION_ID_CONFIG, settings.group());
    config.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, settings.brokers());
    config.put(StreamsConfig.STATE_DIR_CONFIG, "state");
    config.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
    config.put(StreamsConfig.TOPOLOGY_OPTIMIZATION_CONFIG, StreamsConfig.OPTIMIZE);
    config.put(StreamsConfig.NUM_STREAM_THREADS_CONFIG, threads);
    config.put(StreamsConfig.COMMIT_INTERVAL_MS_CONFIG, commitMs);
    config.put(StreamsConfig.STATESTORE_CACHE_MAX_BYTES_CONFIG, 256L << 20);
    config.put(StreamsConfig.consumerPrefix(ConsumerConfig.MAX_POLL_RECORDS_CONFIG), 10_000);
    config.put(StreamsConfig.producerPrefix(ProducerConfig.BATCH_SIZE_CONFIG), 256 << 10);
    config.put(StreamsConfig.producerPrefix(ProducerConfig.COMPRESSION_TYPE_CONFIG), "lz4");
    config.put(StreamsConfig.producerPrefix(ProducerConfig.TRANSACTION_TIMEOUT_CONFIG), commitMs + 60_000);
    return config;
  }
}
