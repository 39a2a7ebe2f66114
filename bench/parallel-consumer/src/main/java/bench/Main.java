package bench;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.confluent.parallelconsumer.ParallelConsumerOptions;
import io.confluent.parallelconsumer.ParallelStreamProcessor;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The calls job. It does not wait for its outputs to be acknowledged, which would hold each thread for longer. */
public final class Main {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final int CALL_TIMES = 6;

  public static void main(String[] args) {
    Map<String, Object> client = Map.of("bootstrap.servers", System.getenv("KAFKA_BROKERS"));
    var consuming = new HashMap<>(client);
    consuming.putAll(Map.of(
        "group.id", System.getenv("BENCH_GROUP"),
        "enable.auto.commit", false,
        "auto.offset.reset", "earliest",
        "max.poll.records", 10_000));
    var producing = new HashMap<>(client);
    producing.putAll(Map.of("linger.ms", 20, "batch.size", 262_144, "compression.type", "lz4"));

    var producer = new KafkaProducer<>(producing, new StringSerializer(), new StringSerializer());
    var processor = ParallelStreamProcessor.createEosStreamProcessor(ParallelConsumerOptions.<String, byte[]>builder()
        .consumer(new KafkaConsumer<>(consuming, new StringDeserializer(), new ByteArrayDeserializer()))
        .ordering(ParallelConsumerOptions.ProcessingOrder.KEY)
        .maxConcurrency(Integer.parseInt(System.getenv("BENCH_CONCURRENCY")))
        .commitMode(ParallelConsumerOptions.CommitMode.PERIODIC_CONSUMER_ASYNCHRONOUS)
        .commitInterval(Duration.ofSeconds(1))
        .messageBufferSize(10_000)
        .build());
    String results = System.getenv("WAREHOUSE_TOPIC_PREFIX") + "-results";
    processor.subscribe(List.of(System.getenv("WAREHOUSE_INPUT_TOPIC")));
    processor.poll(context -> producer.send(new ProducerRecord<>(results, context.key(), call(context.value()))));
  }

  private static String call(byte[] request) {
    try {
      String id = JSON.readTree(request).get("order_id").asText();
      int ms = Integer.parseInt(id.substring(id.lastIndexOf('-') + 1), 36) % CALL_TIMES;
      if (ms > 0) Thread.sleep(ms);
      return id;
    } catch (IOException | InterruptedException error) {
      throw new IllegalStateException(error);
    }
  }
}
