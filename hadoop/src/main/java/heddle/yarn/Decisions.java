package heddle.yarn;

import org.apache.hadoop.yarn.server.resourcemanager.scheduler.NodeType;

/** What the engine has decided in one turn, by index. The native library writes it in decisions.rs. */
final class Decisions {
  enum Kind { UNRESERVE, ALLOCATE, RESERVE }

  private static final Kind[] KINDS = Kind.values();
  private static final NodeType[] LOCALITIES = {NodeType.NODE_LOCAL, NodeType.RACK_LOCAL, NodeType.OFF_SWITCH};
  private static final int WORDS = 5;

  private final long[] words;

  Decisions(long[] words) {
    this.words = words;
  }

  /** Until an ask has waited long enough for its nodes or for a loan. */
  long nanosUntilDue() {
    return words[0] < 0 ? Long.MAX_VALUE : words[0];
  }

  int size() {
    return words.length / WORDS;
  }

  Kind kind(int index) {
    return KINDS[(byte) word(index, 0)];
  }

  NodeType locality(int index) {
    return LOCALITIES[(byte) (word(index, 0) >> 8)];
  }

  /** Whether it is the container that a reservation was for. */
  boolean fulfils(int index) {
    return (byte) (word(index, 0) >> 16) != 0;
  }

  /** Of the container or the reservation. */
  long id(int index) {
    return word(index, 1);
  }

  long app(int index) {
    return word(index, 2);
  }

  long node(int index) {
    return word(index, 3);
  }

  Ask.Name ask(int index) {
    return new Ask.Name((int) (word(index, 0) >> 32), word(index, 4));
  }

  /** The end of the decisions of one kind and for one ask that start at an index. */
  int endOfRun(int start) {
    int end = start + 1;
    while (end < size() && kind(end) == kind(start) && app(end) == app(start) && ask(end).equals(ask(start))) {
      end++;
    }
    return end;
  }

  private long word(int index, int field) {
    return words[1 + index * WORDS + field];
  }
}
