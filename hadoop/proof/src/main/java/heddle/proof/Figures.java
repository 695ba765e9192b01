package heddle.proof;

/** What is compared of a queue. Use is mean memory: from the first submission to the last end, and in the peak. */
record Figures(double useMb, double peakUseMb, double startWaitP95Ms, double taskWaitP95Ms) {
  /** The `p95_wait` of Heddle's goals. */
  double waitP95Ms() {
    return Math.max(startWaitP95Ms, taskWaitP95Ms);
  }
}
