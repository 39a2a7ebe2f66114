import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

public class Record {
  public static void main(String[] args) {
    for (String codec : new String[] {"gzip", "snappy", "lz4", "zstd"}) {
      Map<String, Object> settings = Map.of(
          "bootstrap.servers", args[0], "compression.type", codec, "enable.idempotence", false,
          "linger.ms", 60_000, "batch.size", 1_000_000);
      try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
        for (int n = 0; n < 20; n++) {
          var record = new ProducerRecord<>("java-" + codec, 0, 1_700_000_000_000L + (n * 7 + 5) % 20,
              n % 3 == 0 ? null : "key-" + n, (n + " H\u00e0 N\u1ed9i ").repeat(300));
          record.headers().add("via", "a".getBytes(UTF_8)).add("via", "b".getBytes(UTF_8));
          record.headers().add("empty", new byte[0]).add("none", null);
          producer.send(record);
        }
      }
    }
  }
}
