import java.util.HexFormat;
import java.util.UUID;
import org.apache.kafka.common.serialization.Serdes;

/** Prints a line of type, value and bytes for each value. */
public class Record {
    @SuppressWarnings("unchecked")
    public static void main(String[] args) {
        Object[] values = {
            0L, -1L, 9007199254740991L, Long.MIN_VALUE, Long.MAX_VALUE, 42, Integer.MIN_VALUE, Integer.MAX_VALUE,
            0.1, -0.0, Double.NaN, Double.NEGATIVE_INFINITY, new UUID(0x123e4567e89b12d3L, 0xa456426614174000L),
        };
        for (Object value : values) {
            byte[] bytes = Serdes.serdeFrom((Class<Object>) value.getClass()).serializer().serialize("", value);
            System.out.println(value.getClass().getSimpleName() + " " + value + " " + HexFormat.of().formatHex(bytes));
        }
    }
}
