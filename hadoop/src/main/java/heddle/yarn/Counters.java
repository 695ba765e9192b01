package heddle.yarn;

import java.util.concurrent.atomic.LongAdder;
import org.apache.hadoop.metrics2.MetricsCollector;
import org.apache.hadoop.metrics2.MetricsRecordBuilder;
import org.apache.hadoop.metrics2.MetricsSource;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.metrics2.lib.Interns;

/** The plug-in's counters and the engine's, as a source of the ResourceManager's metrics. */
public final class Counters implements MetricsSource {
  private static final String NAME = "Heddle";

  final LongAdder turns = new LongAdder();
  final LongAdder booked = new LongAdder();
  final LongAdder refused = new LongAdder();
  final LongAdder rebuilds = new LongAdder();
  private NativeEngine engine;

  /** The containers that the engine has placed and Hadoop has booked. */
  public long booked() {
    return booked.sum();
  }

  /** The containers and reservations that the engine has placed and Hadoop would not have. */
  public long refused() {
    return refused.sum();
  }

  /** The times that the engine was replaced by a new one. */
  public long rebuilds() {
    return rebuilds.sum();
  }

  /** Once this returns, the former engine is read no more. */
  synchronized void follow(NativeEngine present) {
    engine = present;
  }

  void register() {
    DefaultMetricsSystem.instance().register(NAME, "The engine that makes the placements", this);
  }

  void unregister() {
    follow(null);
    DefaultMetricsSystem.instance().unregisterSource(NAME);
  }

  @Override
  public synchronized void getMetrics(MetricsCollector collector, boolean all) {
    MetricsRecordBuilder record = collector.addRecord(NAME).setContext("yarn");
    record.addCounter(Interns.info("Turns", "Batches sent to the engine"), turns.sum());
    record.addCounter(Interns.info("ContainersBooked", "Containers that Heddle placed and Hadoop booked"), booked());
    record.addCounter(Interns.info("PlacementsRefused", "Placements that Hadoop refused"), refused());
    record.addCounter(Interns.info("EngineRebuilds", "Times that a new engine took over"), rebuilds());
    if (engine != null) {
      engine.counters().forEach(
          (name, value) -> record.addCounter(Interns.info(name, "A counter of the engine"), Long.parseLong(value)));
    }
  }
}
