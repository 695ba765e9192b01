package heddle.yarn;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Collection;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceInformation;

/** A message to the native library, which reads it in wire.rs. */
final class Wire {
  private ByteBuffer buffer = ByteBuffer.allocate(4096).order(ByteOrder.LITTLE_ENDIAN);

  Wire code(char code) {
    room(1).put((byte) code);
    return this;
  }

  Wire flag(boolean flag) {
    room(1).put((byte) (flag ? 1 : 0));
    return this;
  }

  Wire number(int number) {
    room(Integer.BYTES).putInt(number);
    return this;
  }

  Wire fraction(float fraction) {
    room(Float.BYTES).putFloat(fraction);
    return this;
  }

  Wire id(long id) {
    room(Long.BYTES).putLong(id);
    return this;
  }

  Wire name(String name) {
    byte[] bytes = name.getBytes(StandardCharsets.UTF_8);
    room(Integer.BYTES + bytes.length).putInt(bytes.length).put(bytes);
    return this;
  }

  Wire names(Collection<String> names) {
    number(names.size());
    names.forEach(this::name);
    return this;
  }

  Wire amounts(Resource resource) {
    ResourceInformation[] types = resource.getResources();
    room(1).put((byte) types.length);
    for (ResourceInformation type : types) {
      id(type.getValue());
    }
    return this;
  }

  /** Starts a list whose length is not known yet. {@link #endList} takes the result. */
  int startList() {
    return number(0).length() - Integer.BYTES;
  }

  void endList(int start, int items) {
    buffer.putInt(start, items);
  }

  Wire append(Wire other) {
    room(other.length()).put(other.array(), 0, other.length());
    return this;
  }

  boolean saysTheSameAs(Wire other) {
    return Arrays.equals(array(), 0, length(), other.array(), 0, other.length());
  }

  void clear() {
    buffer.clear();
  }

  byte[] array() {
    return buffer.array();
  }

  int length() {
    return buffer.position();
  }

  private ByteBuffer room(int bytes) {
    if (buffer.remaining() < bytes) {
      int capacity = Math.multiplyExact(2, length() + bytes);
      buffer = ByteBuffer.allocate(capacity).order(ByteOrder.LITTLE_ENDIAN).put(buffer.flip());
    }
    return buffer;
  }
}
