package heddle.yarn.bench;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import heddle.yarn.Settings;
import java.util.Map;
import org.apache.log4j.Level;
import org.apache.log4j.LogManager;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Each workload at a tenth of its size, untimed. A run fails if it stalls, or if the books differ afterwards. */
class WorkloadsTest {
  @BeforeAll
  static void quieten() {
    LogManager.getRootLogger().setLevel(Level.WARN);
  }

  @AfterAll
  static void speakAgain() {
    LogManager.getRootLogger().setLevel(Level.INFO);
  }

  /** Under checked booking Hadoop's own limits judge each placement. In churn they may move before it is booked. */
  @ParameterizedTest
  @CsvSource({
    "BURST, grouped", "LOCALITY, grouped", "CHURN, grouped", "BLOCKED, grouped", "HOTSPOT, grouped",
    "BURST, checked", "LOCALITY, checked"
  })
  void hadoopTakesEveryPlacement(Workload.Scenario scenario, String booking) throws Exception {
    Workload workload = new Workload(scenario, 1_000, 2_000, 10_000);
    try (Run run = new Run(workload, Contender.PLUGIN, Map.of(Settings.BOOKING, booking))) {
      Run.Result result = run.measure();
      assertEquals(0, result.refused());
      assertTrue(scenario != Workload.Scenario.LOCALITY || result.nodeLocal() >= 0.95, result.toString());
    }
  }
}
