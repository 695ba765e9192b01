package heddle.yarn.bench;

import heddle.yarn.Settings;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Times the stock CapacityScheduler and the plug-in by turns, in one JVM. */
public final class Bench {
  private static final String USAGE = """
      usage: scripts/bench-hadoop [--scenario burst|locality|churn|blocked|hotspot] [--json] [--runs N]
               [--nodes N] [--apps N] [--tasks N] [--stock heartbeat|greedy|async] [--booking grouped|checked]
               [--workers N]
      Without --scenario it runs burst, locality and churn. Without --stock it tries each way of driving the stock
      scheduler, and gives the fastest.""";
  private static final String COUNT = "[1-9]\\d{0,7}";
  private static final Map<String, String> VALUES = Map.of(
      "--scenario", "burst|locality|churn|blocked|hotspot", "--stock", "heartbeat|greedy|async",
      "--booking", "grouped|checked", "--workers", "[0-5]?\\d|6[0-4]",
      "--runs", COUNT, "--nodes", COUNT, "--apps", COUNT, "--tasks", COUNT);

  private final Map<String, String> options =
      new HashMap<>(Map.of("--runs", "3", "--nodes", "10000", "--apps", "2000", "--tasks", "100000"));

  private Bench(String[] args) {
    for (Iterator<String> words = List.of(args).iterator(); words.hasNext(); ) {
      String option = words.next();
      if (option.equals("--help")) {
        System.out.println(USAGE);
        System.exit(0);
      } else if (!option.equals("--json") && !VALUES.containsKey(option)) {
        exit(2, "there is no option " + option + "\n" + USAGE);
      }
      String value = option.equals("--json") || !words.hasNext() ? "" : words.next();
      if (!value.matches(VALUES.getOrDefault(option, ""))) {
        exit(2, option + " cannot be \"" + value + "\"\n" + USAGE);
      }
      options.put(option, value);
    }
    if (number("--tasks") < number("--apps")) {
      exit(2, "--tasks must be at least --apps");
    }
  }

  public static void main(String[] args) throws IOException, InterruptedException {
    // Hadoop's threads would keep a failed run alive.
    Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
      error.printStackTrace();
      exit(1, "the run has failed");
    });
    Bench bench = new Bench(args);
    for (String scenario : bench.options.getOrDefault("--scenario", "burst locality churn").split(" ")) {
      bench.compare(Workload.Scenario.valueOf(scenario.toUpperCase(Locale.ROOT)));
    }
    System.exit(0);
  }

  static void exit(int status, String message) {
    System.err.println("bench-hadoop: " + message);
    Runtime.getRuntime().halt(status);
  }

  private int number(String option) {
    return Integer.parseInt(options.get(option));
  }

  private static String name(Enum<?> value) {
    return value.name().toLowerCase(Locale.ROOT);
  }

  private void compare(Workload.Scenario scenario) throws IOException, InterruptedException {
    Workload workload = new Workload(scenario, number("--nodes"), number("--apps"), number("--tasks"));
    Map<String, String> settings = new HashMap<>();
    Map.of("--booking", Settings.BOOKING, "--workers", Settings.WORKERS)
        .forEach((option, key) -> settings.compute(key, (same, unset) -> options.get(option)));
    Map<Contender, List<Run.Result>> results = new EnumMap<>(Contender.class);
    for (Contender contender : Contender.values()) {
      boolean isChosen = options.getOrDefault("--stock", name(contender)).equals(name(contender));
      if (contender.runs(scenario) && (isChosen || contender == Contender.PLUGIN)) {
        results.put(contender, new ArrayList<>());
      }
    }
    if (results.size() == 1) {
      exit(2, "--stock async cannot run " + name(scenario));
    }
    // The first round only warms the JIT.
    for (int round = 0; round <= number("--runs"); round++) {
      for (Contender contender : results.keySet()) {
        try (Run run = new Run(workload, contender, settings)) {
          Run.Result result = run.measure();
          System.err.printf(Locale.ROOT, "%s, %s, %s: %,.0f a second%n", name(scenario),
              round == 0 ? "warm-up" : "run " + round, name(contender), result.perSecond());
          if (round > 0) {
            results.get(contender).add(result);
          }
        }
      }
    }
    Run.Result plugin = median(results.remove(Contender.PLUGIN));
    Contender best =
        Collections.max(results.keySet(), Comparator.comparing(own -> median(results.get(own)).perSecond()));
    print(name(scenario), name(best), median(results.get(best)), plugin);
  }

  private static Run.Result median(List<Run.Result> results) {
    return results.stream().sorted(Comparator.comparing(Run.Result::perSecond)).toList().get(results.size() / 2);
  }

  /** A run whose books differ never gets here. */
  private void print(String scenario, String mode, Run.Result stock, Run.Result plugin) {
    String format = options.containsKey("--json")
        ? """
          {"scenario": "%s", "stock_per_sec": %.0f, "plugin_per_sec": %.0f, "ratio": %.2f, "stock_mode": "%s", \
          "stock_node_local": %.3f, "plugin_node_local": %.3f, "stock_vcores_used": %.3f, \
          "plugin_vcores_used": %.3f, "refused": %d, "books_agree": true}
          """
        : """
          %s: stock_per_sec %.0f, plugin_per_sec %.0f, %.2f times the stock scheduler (%s)
            stock and plug-in: node-local %.3f and %.3f, vcores in use %.3f and %.3f; %d refused; the books agree
          """;
    System.out.printf(Locale.ROOT, format, scenario, stock.perSecond(), plugin.perSecond(),
        plugin.perSecond() / stock.perSecond(), mode, stock.nodeLocal(), plugin.nodeLocal(), stock.vcoresUsed(),
        plugin.vcoresUsed(), plugin.refused());
  }
}
