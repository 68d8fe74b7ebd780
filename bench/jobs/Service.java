import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.zip.GZIPOutputStream;

/** Keeps a core busy with what a service does: formatting, matching, sorting and compressing. */
public class Service {
    static final Pattern DIGITS = Pattern.compile("\\d{4}");
    static volatile long sink;

    static long handle() throws IOException {
        Map<String, Integer> rows = new TreeMap<>();
        IntStream.range(0, 200).forEach(id -> rows.put(String.format("item %f", Math.random()), id));
        String text = rows.entrySet().stream().map(Object::toString).collect(Collectors.joining(","));
        ByteArrayOutputStream packed = new ByteArrayOutputStream();
        try (GZIPOutputStream stream = new GZIPOutputStream(packed)) {
            stream.write(text.getBytes());
        }
        return DIGITS.matcher(text).results().count() + packed.size();
    }

    public static void main(String[] arguments) throws IOException {
        while (true) {
            sink += handle();
        }
    }
}
