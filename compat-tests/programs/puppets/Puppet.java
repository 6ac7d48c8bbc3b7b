import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.Op;
import org.apache.zookeeper.WatchedEvent;
import org.apache.zookeeper.Watcher.Event.KeeperState;
import org.apache.zookeeper.ZooDefs.Ids;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.data.ACL;
import org.apache.zookeeper.data.Stat;

/** The Java client, of any release since 3.4, under the commands of harness/clients/puppet.py. */
public class Puppet {
    public static void main(String[] arguments) throws Exception {
        ZooKeeper client = new ZooKeeper(arguments[0], Integer.parseInt(arguments[1]), Puppet::report);
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            try {
                System.out.println("ok " + run(client, line.split(" ")));
            } catch (KeeperException error) {
                System.out.println("error " + error.code().intValue());
            }
        }
        client.close();
    }

    private static void report(WatchedEvent event) {
        if (event.getPath() != null) {
            System.out.println("event " + event.getType().getIntValue() + " " + event.getPath());
        } else if (event.getState() == KeeperState.SyncConnected) {
            System.out.println("state connected");
        } else if (event.getState() == KeeperState.Expired) {
            System.out.println("state expired");
        }
    }

    private static String run(ZooKeeper client, String[] words) throws Exception {
        String path = words[1];
        Stat stat = new Stat();
        switch (words[0]) {
            case "create" -> {
                CreateMode mode = CreateMode.fromFlag(Integer.parseInt(words[3]));
                return client.create(path, words[2].getBytes(), Ids.OPEN_ACL_UNSAFE, mode);
            }
            case "get" -> {
                return new String(client.getData(path, false, stat)) + " " + show(stat);
            }
            case "set" -> {
                return show(client.setData(path, words[2].getBytes(), Integer.parseInt(words[3])));
            }
            case "children" -> {
                return String.join(" ", client.getChildren(path, false, stat));
            }
            case "acl" -> {
                ACL acl = client.getACL(path, stat).get(0);
                return acl.getPerms() + " " + acl.getId().getScheme() + " " + acl.getId().getId();
            }
            case "delete" -> client.delete(path, Integer.parseInt(words[2]));
            case "auth" -> client.addAuthInfo("digest", words[1].getBytes());
            case "protect" -> client.setACL(path, Ids.CREATOR_ALL_ACL, -1);
            case "watch-data" -> client.getData(path, true, null);
            case "watch-exists" -> client.exists(path, true);
            case "watch-children" -> client.getChildren(path, true);
            case "multi" -> client.multi(Arrays.asList(
                Op.create(path + "/new", null, Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT),
                Op.check(path, Integer.parseInt(words[2])),
                Op.setData(path, "multi".getBytes(), -1),
                Op.delete(path + "/old", -1)));
            case "sync" -> {
                CompletableFuture<Integer> code = new CompletableFuture<>();
                client.sync(path, (result, synced, context) -> code.complete(result), null);
                if (code.get() != 0) {
                    throw KeeperException.create(KeeperException.Code.get(code.get()));
                }
            }
            default -> throw new IllegalArgumentException("unknown command " + words[0]);
        }
        return "";
    }

    private static String show(Stat stat) {
        return LongStream.of(
                stat.getCzxid(), stat.getMzxid(), stat.getCtime(), stat.getMtime(),
                stat.getVersion(), stat.getCversion(), stat.getAversion(), stat.getEphemeralOwner(),
                stat.getDataLength(), stat.getNumChildren(), stat.getPzxid())
            .mapToObj(Long::toString)
            .collect(Collectors.joining(" "));
    }
}
