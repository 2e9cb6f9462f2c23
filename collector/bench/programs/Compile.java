import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import javax.tools.ToolProvider;

/** Compile SOURCES OUTPUT: runs javac on a folder, again and again. */
public class Compile {
    public static void main(String[] arguments) throws Exception {
        Stream<String> sources = Files.walk(Path.of(arguments[0])).map(Path::toString).filter(it -> it.endsWith(".java"));
        Stream<String> options = Stream.of("-nowarn", "-encoding", "UTF-8", "-d", arguments[1]);
        String[] words = Stream.concat(options, sources).toArray(String[]::new);
        while (ToolProvider.getSystemJavaCompiler().run(null, null, null, words) == 0) {}
    }
}
