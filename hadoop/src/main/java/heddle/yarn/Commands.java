package heddle.yarn;

import java.util.Collection;
import org.apache.hadoop.yarn.api.records.Resource;

/** The batch of commands for the engine's next turn. The native library reads it in commands.rs. */
final class Commands {
  /** The app of a container that only holds room on its node. */
  static final long NO_APP = 0;

  final Wire wire = new Wire();

  void addPartition(String name, boolean isExclusive) {
    wire.code('P').name(name).flag(isExclusive);
  }

  void setQueues(Wire queues) {
    wire.code('Q').append(queues);
  }

  void addNode(long node, Resource capacity, String partition, String name, String rack) {
    wire.code('N').id(node).amounts(capacity).name(partition).name(name).name(rack);
  }

  void updateNode(long node, Resource capacity, String partition) {
    wire.code('U').id(node).amounts(capacity).name(partition);
  }

  void setSchedulable(long node, boolean isSchedulable) {
    wire.code('S').id(node).flag(isSchedulable);
  }

  void removeNode(long node) {
    wire.code('X').id(node);
  }

  void submit(long app, String queue, String user, int priority) {
    wire.code('A').id(app).name(queue).name(user).number(priority);
  }

  void move(long app, String queue) {
    wire.code('M').id(app).name(queue);
  }

  void setPriority(long app, int priority) {
    wire.code('Y').id(app).number(priority);
  }

  void setBlacklist(long app, Collection<String> places) {
    wire.code('B').id(app).names(places);
  }

  void finish(long app) {
    wire.code('F').id(app);
  }

  /** Starts an ask. Its rows follow, and then {@link #endAsk}, which takes the result. */
  int startAsk(long app, Ask ask, boolean borrows, int count, boolean relaxes) {
    wire.code('K').id(app).number(ask.name().priority()).id(ask.name().requestId());
    return wire.amounts(ask.size()).name(ask.partition()).flag(borrows).number(count).flag(relaxes).startList();
  }

  void row(String place, int count, boolean relaxes) {
    wire.name(place).number(count).flag(relaxes);
  }

  void endAsk(int start, int rows) {
    wire.endList(start, rows);
  }

  void cancel(long app, Ask.Name ask) {
    wire.code('C').id(app).number(ask.priority()).id(ask.requestId());
  }

  /** Books a container that the engine has not placed. Its id must be below 2^48. */
  void adopt(long container, long app, long node, Resource size) {
    wire.code('D').id(container).id(app).id(node).amounts(size);
  }

  /** Ends a container or a reservation. */
  void release(long container) {
    wire.code('R').id(container);
  }

  void setHeld(boolean isHeld) {
    wire.code(isHeld ? 'H' : 'G');
  }
}
