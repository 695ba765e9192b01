package heddle.proof;

import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.ToDoubleFunction;

/** Sets each simulation beside the real runs of the same configuration. Exits with 3 if a target is missed. */
public final class Comparison {
  private static final ObjectMapper JSON = new ObjectMapper();

  private enum Figure {
    USE_MB(0.05, Figures::useMb),
    PEAK_USE_MB(0.05, Figures::peakUseMb),
    P95_WAIT_MS(0.20, Figures::waitP95Ms),
    P95_START_WAIT_MS(null, Figures::startWaitP95Ms),
    P95_TASK_WAIT_MS(null, Figures::taskWaitP95Ms);

    /** Null for the parts of a figure that has one. */
    final Double target;
    final ToDoubleFunction<Figures> of;

    Figure(Double target, ToDoubleFunction<Figures> of) {
      this.target = target;
      this.of = of;
    }

    DoubleSummaryStatistics in(List<Map<String, Figures>> runs, String queue) {
      return runs.stream().map(run -> run.get(queue)).mapToDouble(of).summaryStatistics();
    }
  }

  /**
   * `real` is the mean of two runs. As parts of it, `error` is how far the simulation is off, and `noise` how far the
   * two are apart. `effect` is how far the change has moved it.
   */
  record Row(String configuration, String queue, String figure, long real, long simulated, double error, double noise,
      double effect, Double target) {
    boolean misses() {
      return target != null && Math.abs(error) > target;
    }

    boolean clearlyMoves() {
      return target != null && Math.abs(effect) > 2 * target;
    }
  }

  record Report(boolean met, List<Row> rows) {}

  private Comparison() {}

  /** Arguments: `json` or `table`, and a folder for each configuration, the unchanged one first. */
  public static void main(String[] args) throws IOException {
    List<Row> rows = new ArrayList<>();
    for (int i = 1; i < args.length; i++) {
      rows.addAll(compare(Path.of(args[i]), Path.of(args[1])));
    }
    Report report = new Report(rows.stream().noneMatch(Row::misses), rows);
    if (args[0].equals("json")) {
      System.out.println(JSON.writerWithDefaultPrettyPrinter().writeValueAsString(report));
    } else {
      print(rows);
    }
    if (rows.stream().noneMatch(Row::clearlyMoves)) {
      System.err.println("no change moves a figure by twice its target, so this proves nothing; try another");
      System.exit(1);
    }
    System.exit(report.met ? 0 : 3);
  }

  private static List<Row> compare(Path folder, Path unchanged) throws IOException {
    List<Map<String, Figures>> runs = realRuns(folder);
    List<Map<String, Figures>> unchangedRuns = realRuns(unchanged);
    List<Row> rows = new ArrayList<>();
    for (String queue : runs.get(0).keySet()) {
      Figures simulation = simulated(folder.resolve("simulated"), queue);
      for (Figure figure : Figure.values()) {
        DoubleSummaryStatistics real = figure.in(runs, queue);
        double mean = real.getAverage();
        double simulated = figure.of.applyAsDouble(simulation);
        double error = rounded(simulated / mean - 1);
        rows.add(new Row(folder.getFileName().toString(), queue, figure.name().toLowerCase(Locale.ROOT),
            Math.round(mean), Math.round(simulated), error, rounded((real.getMax() - real.getMin()) / mean),
            rounded(mean / figure.in(unchangedRuns, queue).getAverage() - 1), figure.target));
      }
    }
    return rows;
  }

  private static double rounded(double share) {
    return Math.round(share * 1e4) / 1e4;
  }

  private static List<Map<String, Figures>> realRuns(Path folder) throws IOException {
    TypeReference<TreeMap<String, Figures>> byQueue = new TypeReference<>() {};
    return List.of(JSON.readValue(folder.resolve("real-1.json").toFile(), byQueue),
        JSON.readValue(folder.resolve("real-2.json").toFile(), byQueue));
  }

  /** Reads what `heddle simulate --out` wrote. */
  private static Figures simulated(Path folder, String queue) throws IOException {
    JsonNode summary = JSON.readTree(folder.resolve("summary.json").toFile());
    if (summary.required("unfinished_apps").asLong() > 0) {
      throw new IOException(folder + ": some apps did not finish in the simulation");
    }
    List<List<String>> table =
        Files.readAllLines(folder.resolve("queues.csv")).stream().map(line -> List.of(line.split(","))).toList();
    List<String> header = table.get(0);
    long firstMs = Long.parseLong(table.get(1).get(header.indexOf("time_ms")));
    double peakUseMb = 0;
    for (List<String> step : table) {
      if (step.get(header.indexOf("queue")).equals(queue)) {
        long fromMs = Long.parseLong(step.get(header.indexOf("time_ms"))) - firstMs;
        long toMs = fromMs + Long.parseLong(step.get(header.indexOf("step_ms")));
        double usedMb = Double.parseDouble(step.get(header.indexOf("used_memory_mb")));
        peakUseMb += usedMb * Workload.PEAK.shareOf(fromMs, toMs);
      }
    }
    JsonNode own = summary.required("queues").required(queue);
    return new Figures(own.requiredAt("/use/memory-mb/mean").asDouble(), peakUseMb,
        own.requiredAt("/master_wait_ms/p95").asDouble(), own.requiredAt("/wait_ms/p95").asDouble());
  }

  private static void print(List<Row> rows) {
    System.out.printf("%-13s %-24s %-17s %8s %9s %7s %7s %7s %8s%n",
        "configuration", "queue", "figure", "real", "simulated", "error", "target", "noise", "effect");
    for (Row row : rows) {
      String target = row.target == null ? "" : Math.round(100 * row.target) + "%";
      System.out.printf(Locale.ROOT, "%-13s %-24s %-17s %8d %9d %+6.1f%% %7s %6.1f%% %+7.1f%%%s%n",
          row.configuration, row.queue, row.figure, row.real, row.simulated, 100 * row.error, target,
          100 * row.noise, 100 * row.effect, row.misses() ? "  missed" : "");
    }
  }
}
