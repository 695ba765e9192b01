package heddle.proof;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** An hour of four teams, with a peak that the cluster cannot keep up with. It runs at ten times the speed. */
final class Workload {
  static final int NODES = 16;
  static final int NODE_MB = 65_536;
  static final int NODE_VCORES = 32;
  static final int MASTER_MB = 2048;
  /** What a second of the hour takes. */
  static final long SECOND_MS = 100;
  static final Phase PEAK = new Phase(600 * SECOND_MS, 2400 * SECOND_MS, 1.2);
  private static final List<Phase> PHASES =
      List.of(new Phase(0, PEAK.startMs, 0.7), PEAK, new Phase(PEAK.endMs, 3600 * SECOND_MS, 0.6));

  /** Its load is the work that arrives, as a part of what the cluster's memory can do in that time. */
  record Phase(long startMs, long endMs, double load) {
    /** The part of the phase that lies between these times. */
    double shareOf(long fromMs, long toMs) {
      return Math.max(0.0, Math.min(toMs, endMs) - Math.max(fromMs, startMs)) / (endMs - startMs);
    }
  }

  record App(long submitMs, String queue, String user, long startupMs, long lingerMs, Job job) {}

  private final SplittableRandom random;
  private final List<App> apps = new ArrayList<>();

  private Workload(long seed) {
    random = new SplittableRandom(seed);
  }

  /** In order of submission. */
  static List<App> draw(long seed) {
    Workload own = new Workload(seed);
    own.addTeam("root.production.etl", 3, 0.40, () -> own.mapReduce(120, 50));
    own.addTeam("root.production.reports", 4, 0.15, () -> own.mapReduce(40, 25));
    own.addTeam("root.research", 4, 0.30, () -> own.spark(12, 15));
    own.addTeam("root.adhoc", 6, 0.15, () -> own.random.nextBoolean() ? own.spark(5, 5) : own.mapReduce(40, 40));
    own.apps.sort(Comparator.comparingLong(App::submitMs));
    return own.apps;
  }

  /** Apps come at random times, until the team has its share of each phase's load. */
  private void addTeam(String queue, int users, double share, Supplier<Job> jobs) {
    String team = queue.substring(queue.lastIndexOf('.') + 1);
    double owedMbMs = 0;
    for (Phase phase : PHASES) {
      owedMbMs += share * phase.load * NODES * NODE_MB * (phase.endMs - phase.startMs);
      while (owedMbMs > 0) {
        Job job = jobs.get();
        owedMbMs -= job.memoryMbMs();
        // The lower of two draws, so that some users are busier than others.
        String user = team + (1 + Math.min(random.nextInt(users), random.nextInt(users)));
        long submitMs = random.nextLong(phase.startMs, phase.endMs);
        apps.add(new App(submitMs, queue, user, timeMs(6, 0.3), timeMs(3, 0.3), job));
      }
    }
  }

  private Job mapReduce(int medianMappers, double medianSeconds) {
    int mappers = count(medianMappers, 1.0, 1000);
    int mapperMb = 1024 * random.nextInt(2, 5);
    int reducerMb = random.nextInt(4) == 0 ? mapperMb : 2 * mapperMb;
    double seconds = logNormal(medianSeconds, 0.5);
    return new MapReduceJob(
        mapperMb, tasks(mappers, seconds), reducerMb, tasks(Math.min(mappers / 10, 20), 1.5 * seconds));
  }

  private Job spark(int medianExecutors, double medianSeconds) {
    int executors = count(medianExecutors, 0.6, 40);
    Supplier<List<Long>> stage = () -> tasks(count(200, 0.5, 1000), logNormal(medianSeconds, 0.5));
    return new SparkJob(executors, Stream.generate(stage).limit(random.nextInt(1, 6)).toList());
  }

  private List<Long> tasks(int count, double medianSeconds) {
    return Stream.generate(() -> timeMs(medianSeconds, 0.4)).limit(count).toList();
  }

  private int count(int median, double sigma, int most) {
    return (int) Math.min(Math.ceil(logNormal(median, sigma)), most);
  }

  private long timeMs(double medianSeconds, double sigma) {
    return Math.round(logNormal(medianSeconds, sigma) * SECOND_MS);
  }

  private double logNormal(double median, double sigma) {
    return median * Math.exp(sigma * random.nextGaussian());
  }
}
