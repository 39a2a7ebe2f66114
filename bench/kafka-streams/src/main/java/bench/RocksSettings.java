package bench;

import java.util.Map;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.Cache;
import org.rocksdb.LRUCache;
import org.rocksdb.Options;

/** Gives RocksDB as much memory as MySQL has, and lets a get of a new key skip the memtable. */
public final class RocksSettings implements RocksDBConfigSetter {
  private static final Cache CACHE = new LRUCache(2L << 30);

  @Override
  public void setConfig(String store, Options options, Map<String, Object> configs) {
    BlockBasedTableConfig table = (BlockBasedTableConfig) options.tableFormatConfig();
    options.setTableFormatConfig(table.setBlockCache(CACHE));
    options.setWriteBufferSize(128L << 20);
    options.setMemtablePrefixBloomSizeRatio(0.02).setMemtableWholeKeyFiltering(true);
  }

  @Override
  public void close(String store, Options options) {}
}
