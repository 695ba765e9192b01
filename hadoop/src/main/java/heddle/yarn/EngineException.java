package heddle.yarn;

/** The native engine has failed or panicked, and cannot go on. */
public class EngineException extends RuntimeException {
  private static final long serialVersionUID = 1;

  EngineException(String message) {
    super(message);
  }
}
