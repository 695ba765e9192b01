package heddle.yarn;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.ShuffleHandler;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.Test;

class MapReduceTest {
  public static final class Words extends Mapper<Object, Text, Text, IntWritable> {
    @Override
    protected void map(Object offset, Text line, Context context) throws IOException, InterruptedException {
      for (String word : line.toString().split(" ")) {
        context.write(new Text(word), new IntWritable(1));
      }
    }
  }

  @Test
  void aJobCountsWords() throws Exception {
    Assumptions.assumeTrue(hasOnlyLoopback(), "a job's master listens on every interface, and there are others");
    String shuffle = "yarn.nodemanager.aux-services=mapreduce_shuffle mapreduce.shuffle.port=0"
        + " yarn.nodemanager.aux-services.mapreduce_shuffle.class=" + ShuffleHandler.class.getName();
    try (TestCluster cluster = new TestCluster(2, TestCluster.ONE_QUEUE, shuffle)) {
      Path input = Files.createDirectory(cluster.folder.resolve("input"));
      Files.writeString(input.resolve("one"), "warp weft warp\nheddle");
      Files.writeString(input.resolve("two"), "weft warp");
      Path output = cluster.folder.resolve("output");

      Job job = Job.getInstance(configuration(cluster));
      job.setMapperClass(Words.class);
      job.setReducerClass(IntSumReducer.class);
      job.setOutputKeyClass(Text.class);
      job.setOutputValueClass(IntWritable.class);
      FileInputFormat.setInputPaths(job, input.toString());
      FileOutputFormat.setOutputPath(job, new org.apache.hadoop.fs.Path(output.toUri()));

      assertTrue(job.waitForCompletion(false));
      assertEquals("heddle\t1\nwarp\t3\nweft\t2\n", Files.readString(output.resolve("part-r-00000")));
      TestCluster.await("its containers have gone", () -> cluster.usedMb("root") == 0);
      assertTrue(cluster.bridge().counters().booked() >= 4, "a master, two maps and a reduce");
      // A job lowers its asks while containers are on their way.
      cluster.mayRefuse = true;
    }
  }

  private static Configuration configuration(TestCluster cluster) {
    Configuration conf = new Configuration(cluster.mini.getConfig());
    TestCluster.parse("""
        mapreduce.framework.name=yarn mapreduce.jobhistory.address= mapreduce.client.completion.pollinterval=200
        yarn.app.mapreduce.am.resource.mb=1024 yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms=100
        mapreduce.task.io.sort.mb=1 mapreduce.map.speculative=false mapreduce.reduce.speculative=false
        """).forEach(conf::set);
    conf.set(MRJobConfig.MR_AM_STAGING_DIR, cluster.folder.resolve("staging").toString());
    conf.set(MRJobConfig.MAPREDUCE_APPLICATION_CLASSPATH, System.getProperty("java.class.path").replace(':', ','));
    for (var key : List.of(MRJobConfig.MR_AM_COMMAND_OPTS, MRJobConfig.MAP_JAVA_OPTS, MRJobConfig.REDUCE_JAVA_OPTS)) {
      conf.set(key, "-Xmx400m -XX:TieredStopAtLevel=1");
    }
    for (String key : List.of(MRJobConfig.MR_AM_ENV, MRJobConfig.MAP_ENV, MRJobConfig.REDUCE_ENV)) {
      conf.set(key, "JAVA_HOME=" + System.getProperty("java.home"));
    }
    return conf;
  }

  private static boolean hasOnlyLoopback() throws SocketException {
    return NetworkInterface.networkInterfaces().flatMap(NetworkInterface::inetAddresses)
        .allMatch(InetAddress::isLoopbackAddress);
  }
}
