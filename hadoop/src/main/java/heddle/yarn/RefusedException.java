package heddle.yarn;

/** The engine has left out a command, so that its books are no longer Hadoop's. A new engine may well take it. */
final class RefusedException extends EngineException {
  private static final long serialVersionUID = 1;

  RefusedException(String message) {
    super(message);
  }
}
