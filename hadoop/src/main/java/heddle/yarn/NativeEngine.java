package heddle.yarn;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;

/** One Rust engine. Each call throws an {@link EngineException} if the engine has panicked or was closed. */
final class NativeEngine implements AutoCloseable {
  private static boolean isLoaded;

  private final long engine;

  NativeEngine(Wire settings) {
    engine = start(settings.array(), settings.length());
  }

  /** Loads the library that the jar holds for this machine. */
  static synchronized void load() throws IOException {
    if (isLoaded) {
      return;
    }
    String platform = System.getProperty("os.name") + "-" + System.getProperty("os.arch").replace("amd64", "x86_64");
    try (InputStream library = NativeEngine.class.getResourceAsStream(platform + "/libheddle_jni.so")) {
      if (library == null) {
        throw new IOException("Heddle's jar has no native library for " + platform + "; build it on such a machine");
      }
      Path file = Files.createTempFile("libheddle_jni", ".so");
      try {
        Files.write(file, library.readAllBytes());
        System.load(file.toAbsolutePath().toString());
      } catch (UnsatisfiedLinkError e) {
        throw new IOException("Cannot load Heddle's native library; java.io.tmpdir must allow execution", e);
      } finally {
        Files.delete(file);
      }
    }
    isLoaded = true;
  }

  /** Carries out the commands, and places until nothing more can be placed. */
  Decisions turn(Wire commands) {
    return new Decisions(turn(engine, commands.array(), commands.length()));
  }

  /** What each node, queue and app holds. */
  Map<String, String> books() {
    return table(books(engine));
  }

  /** Any thread may read these, even during a turn. */
  Map<String, String> counters() {
    return table(counters(engine));
  }

  @Override
  public void close() {
    stop(engine);
  }

  private static Map<String, String> table(String text) {
    Map<String, String> table = new LinkedHashMap<>();
    for (String line : text.split("\n")) {
      int tab = line.lastIndexOf('\t');
      table.put(line.substring(0, tab), line.substring(tab + 1));
    }
    return table;
  }

  private static native long start(byte[] settings, int length);

  private static native long[] turn(long engine, byte[] commands, int length);

  private static native String books(long engine);

  private static native String counters(long engine);

  private static native void stop(long engine);
}
