import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import javax.security.auth.login.Configuration;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.ZooDefs.Ids;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.data.ACL;
import org.apache.zookeeper.data.ClientInfo;

/**
 * Starts a stock client for each line of input, and prints who the server takes it for.
 *
 * <p>A line has tabs between the address, paths to read, and system properties as key=value.
 */
public class Visitor {
    public static void main(String[] arguments) throws Exception {
        Properties original = System.getProperties();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            List<String> fields = List.of(line.split("\t"));
            List<String> paths = new ArrayList<>();
            System.setProperties((Properties) original.clone());
            for (String field : fields.subList(1, fields.size())) {
                if (field.startsWith("/")) {
                    paths.add(field);
                } else {
                    String[] pair = field.split("=", 2);
                    System.setProperty(pair[0], pair[1]);
                }
            }
            Configuration.setConfiguration(null); // Forgets the last JAAS file.
            System.out.println(visit(fields.get(0), paths));
        }
    }

    private static String visit(String address, List<String> paths) throws Exception {
        try (ZooKeeper client = new ZooKeeper(address, 40_000, event -> { })) {
            for (ACL entry : expandAuthAcl(client)) {
                System.out.println("owners " + entry.getId().getScheme() + ":" + entry.getId().getId());
            }
            for (ClientInfo info : client.whoAmI()) {
                System.out.println("who_am_i " + info.getAuthScheme() + ":" + info.getUser());
            }
            for (String path : paths) {
                try {
                    client.getData(path, false, null);
                    System.out.println("readable " + path);
                } catch (KeeperException.NoAuthException unreadable) {
                    continue;
                }
            }
            return "left";
        } catch (KeeperException refusal) {
            refusal.printStackTrace();
            return "refused";
        }
    }

    private static List<ACL> expandAuthAcl(ZooKeeper client) throws Exception {
        try {
            CreateMode mode = CreateMode.EPHEMERAL_SEQUENTIAL;
            return client.getACL(client.create("/visit-", null, Ids.CREATOR_ALL_ACL, mode), null);
        } catch (KeeperException.InvalidACLException anonymous) {
            return List.of();
        }
    }
}
