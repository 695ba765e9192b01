package heddle.proof;

import java.util.function.Consumer;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.nodelabels.NodeAttributesManager;
import org.apache.hadoop.yarn.server.resourcemanager.AdminService;
import org.apache.hadoop.yarn.server.resourcemanager.ApplicationMasterService;
import org.apache.hadoop.yarn.server.resourcemanager.ClientRMService;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceTrackerService;
import org.apache.hadoop.yarn.server.resourcemanager.amlauncher.AMLauncherEvent;
import org.apache.hadoop.yarn.server.resourcemanager.amlauncher.AMLauncherEventType;
import org.apache.hadoop.yarn.server.resourcemanager.amlauncher.ApplicationMasterLauncher;
import org.apache.hadoop.yarn.server.resourcemanager.nodelabels.NodeAttributesManagerImpl;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttempt;

/** Hadoop's ResourceManager, on its own threads and clock. Its services listen nowhere, and are called directly. */
final class SocketlessResourceManager extends ResourceManager {
  private final Consumer<RMAppAttempt> launcher;

  SocketlessResourceManager(Consumer<RMAppAttempt> launcher) {
    this.launcher = launcher;
  }

  @Override
  protected ApplicationMasterLauncher createAMLauncher() {
    return new ApplicationMasterLauncher(rmContext) {
      @Override
      public void handle(AMLauncherEvent event) {
        if (event.getType() == AMLauncherEventType.LAUNCH) {
          launcher.accept(event.getAppAttempt());
        }
      }
    };
  }

  @Override
  protected ClientRMService createClientRMService() {
    return new ClientRMService(rmContext, scheduler, rmAppManager, applicationACLsManager, queueACLsManager,
        rmContext.getRMDelegationTokenSecretManager()) {
      @Override
      protected void serviceStart() {}
    };
  }

  @Override
  protected ResourceTrackerService createResourceTrackerService() {
    return new ResourceTrackerService(rmContext, nodesListManager, nmLivelinessMonitor,
        rmContext.getContainerTokenSecretManager(), rmContext.getNMTokenSecretManager()) {
      @Override
      protected void serviceStart() {}
    };
  }

  @Override
  protected ApplicationMasterService createApplicationMasterService() {
    return new ApplicationMasterService(rmContext, scheduler) {
      @Override
      protected void serviceStart() {}
    };
  }

  @Override
  protected AdminService createAdminService() {
    return new AdminService(this) {
      @Override
      protected void startServer() {}
    };
  }

  /** The stock store writes to a folder that all ResourceManagers of a user share. */
  @Override
  protected NodeAttributesManager createNodeAttributesManager() {
    NodeAttributesManagerImpl attributes = new NodeAttributesManagerImpl() {
      @Override
      protected void initNodeAttributeStore(Configuration conf) {}
    };
    attributes.setRMContext(rmContext);
    return attributes;
  }

  @Override
  protected void startWepApp() {}
}
