package heddle.yarn;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.security.PrivilegedExceptionAction;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.api.ApplicationMasterProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateRequest;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterRequest;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.api.records.UpdatedContainer;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.client.api.NMTokenCache;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.security.AMRMTokenIdentifier;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttempt;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttemptState;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerState;

/** An app's master that runs in the test, and speaks the real protocols to the ResourceManager and the nodes. */
final class Master {
  final ApplicationId app;
  /** The containers that it has got and that have not ended. */
  final List<Container> containers = new ArrayList<>();
  final List<ContainerStatus> ended = new ArrayList<>();
  final List<UpdatedContainer> resized = new ArrayList<>();
  final Set<ContainerId> warned = new HashSet<>();
  Resource headroom;

  private final ApplicationMasterProtocol protocol;
  private final NMClient nodes = NMClient.createNMClient();
  private int responseId;
  private int lastPriority;

  Master(TestCluster cluster, ApplicationId app) throws IOException, YarnException {
    this.app = app;
    TestCluster.await("it may register", () -> cluster.context().getRMApps().get(app).getCurrentAppAttempt()
        .getAppAttemptState() == RMAppAttemptState.LAUNCHED);
    Configuration conf = cluster.mini.getConfig();
    RMAppAttempt attempt = cluster.context().getRMApps().get(app).getCurrentAppAttempt();
    Token<AMRMTokenIdentifier> token = new Token<>(attempt.getAMRMToken());
    token.setService(ClientRMProxy.getAMRMTokenService(conf));
    UserGroupInformation user = UserGroupInformation.createRemoteUser(attempt.getAppAttemptId().toString());
    user.addToken(token);
    try {
      protocol = user.doAs((PrivilegedExceptionAction<ApplicationMasterProtocol>)
          () -> ClientRMProxy.createRMProxy(conf, ApplicationMasterProtocol.class));
    } catch (InterruptedException e) {
      throw new InterruptedIOException();
    }
    nodes.setNMTokenCache(new NMTokenCache());
    nodes.cleanupRunningContainersOnStop(false);
    nodes.init(conf);
    nodes.start();
    register();
  }

  static ContainerLaunchContext running(String command) {
    return ContainerLaunchContext.newInstance(Map.of(), Map.of(), List.of(command), null, null, null);
  }

  void register() throws IOException, YarnException {
    protocol.registerApplicationMaster(RegisterApplicationMasterRequest.newInstance("localhost", 0, ""));
    responseId = 0;
  }

  /** A row of a new ask, whose containers have one vcore. */
  ResourceRequest row(int count, int megabytes) {
    return ResourceRequest.newInstance(
        Priority.newInstance(++lastPriority), ResourceRequest.ANY, Resource.newInstance(megabytes, 1), count);
  }

  Master ask(int count, int megabytes) throws IOException, YarnException {
    return ask(row(count, megabytes));
  }

  Master ask(ResourceRequest... rows) throws IOException, YarnException {
    return call(request -> request.setAskList(List.of(rows)));
  }

  Master release(List<Container> some) throws IOException, YarnException {
    return call(request -> request.setReleaseList(some.stream().map(Container::getId).toList()));
  }

  /** Makes one allocate call. */
  Master call(Consumer<AllocateRequest> edit) throws IOException, YarnException {
    AllocateRequest request = AllocateRequest.newInstance(responseId, 0, List.of(), List.of(), null);
    edit.accept(request);
    AllocateResponse reply = protocol.allocate(request);
    assertEquals(List.of(), reply.getUpdateErrors());
    responseId = reply.getResponseId();
    headroom = reply.getAvailableResources();
    reply.getNMTokens().forEach(own -> nodes.getNMTokenCache().setToken(own.getNodeId().toString(), own.getToken()));
    containers.addAll(reply.getAllocatedContainers());
    resized.addAll(reply.getUpdatedContainers());
    for (ContainerStatus status : reply.getCompletedContainersStatuses()) {
      ended.add(status);
      containers.removeIf(container -> container.getId().equals(status.getContainerId()));
    }
    if (reply.getPreemptionMessage() != null && reply.getPreemptionMessage().getContract() != null) {
      reply.getPreemptionMessage().getContract().getContainers().forEach(container -> warned.add(container.getId()));
    }
    return this;
  }

  /** Calls until the condition holds. */
  Master until(String what, BooleanSupplier condition) {
    TestCluster.await(what, () -> call(request -> {}) != null && condition.getAsBoolean());
    return this;
  }

  Master untilHolding(int count) {
    return until("it holds " + count + " containers", () -> containers.size() == count);
  }

  Set<NodeId> nodesUsed() {
    return containers.stream().map(Container::getNodeId).collect(Collectors.toSet());
  }

  /** Starts a process in each container, and waits until the ResourceManager knows that it runs. */
  Master launch(TestCluster cluster) throws IOException, YarnException {
    for (Container container : containers) {
      nodes.startContainer(container, running("sleep 300"));
    }
    TestCluster.await("they run", () -> containers.stream()
        .allMatch(own -> cluster.scheduler().getRMContainer(own.getId()).getState() == RMContainerState.RUNNING));
    return this;
  }

  void disconnect() {
    nodes.stop();
    RPC.stopProxy(protocol);
  }
}
