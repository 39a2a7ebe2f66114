import sys

from confluent_kafka import Producer

for codec in ["gzip", "snappy", "lz4", "zstd"]:
    producer = Producer({"bootstrap.servers": sys.argv[1], "compression.type": codec, "linger.ms": 60_000})
    producer.list_topics(f"librdkafka-{codec}")
    for n in range(20):
        producer.produce(
            f"librdkafka-{codec}",
            partition=0,
            timestamp=1_700_000_000_000 + (n * 7 + 5) % 20,
            key=None if n % 3 == 0 else f"key-{n}",
            value=f"{n} Hà Nội " * 300,
            headers=[("via", "a"), ("via", "b"), ("empty", ""), ("none", None)],
        )
    producer.flush()
