import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.ZooDefs.Ids;
import org.apache.zookeeper.ZooKeeper;

/**
 * A stock client that holds an ephemeral node and watches, and writes until its input ends.
 * A lost write or an expired session ends it with an exception.
 *
 * <p>Arguments: the connect string, then the paths to watch.
 */
public class Witness {
    public static void main(String[] arguments) throws Exception {
        ZooKeeper client = new ZooKeeper(arguments[0], 30_000, event -> {
            if (event.getPath() != null) {
                System.out.println("event " + event.getType() + " " + event.getPath());
            }
        });
        client.create("/witness", null, Ids.OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL);
        client.create("/counter", null, Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT);
        for (int n = 1; n < arguments.length; n++) {
            client.exists(arguments[n], true);
        }
        System.out.println("session " + client.getSessionId());

        CompletableFuture<Void> end = CompletableFuture.runAsync(Witness::awaitEndOfInput);
        for (int version = 0; !end.isDone(); version++) {
            advance(client, version);
            System.out.println("wrote " + (version + 1));
            Thread.sleep(2); // Leaves the processor to the servers.
        }
        client.close();
    }

    /** Each write names the version that the last one made, so it fails if that one was lost. */
    private static void advance(ZooKeeper client, int version) throws Exception {
        for (boolean isRetry = false; ; isRetry = true) {
            try {
                client.setData("/counter", Integer.toString(version + 1).getBytes(), version);
                return;
            } catch (KeeperException.ConnectionLossException unknownOutcome) {
                continue;
            } catch (KeeperException.BadVersionException refusal) {
                // If it was not the earlier attempt that took effect, the next write fails.
                if (isRetry) {
                    return;
                }
                throw refusal;
            }
        }
    }

    private static void awaitEndOfInput() {
        try {
            System.in.readAllBytes();
        } catch (IOException error) {
            throw new IllegalStateException(error);
        }
    }
}
