import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.hadoop.ha.ActiveStandbyElector;
import org.apache.hadoop.util.ZKUtil;

/**
 * One candidate in the election behind HDFS and YARN failover.
 *
 * <p>Arguments: the driver's port, the candidate's name, the connect string, the session timeout,
 * the election's node, and the ACL and the login as core-site.xml gives them.
 */
public class ElectorDriver extends Driver implements ActiveStandbyElector.ActiveStandbyElectorCallback {
    private static final int RETRIES = 10;

    private final List<String> events = new CopyOnWriteArrayList<>();
    private final String name;
    private final ActiveStandbyElector elector;

    public static void main(String[] arguments) throws Exception {
        new ElectorDriver(arguments).serve(arguments[0]);
    }

    private ElectorDriver(String[] arguments) throws Exception {
        name = arguments[1];
        elector = new ActiveStandbyElector(arguments[2], Integer.parseInt(arguments[3]), arguments[4],
                ZKUtil.parseACLs(arguments[5]), ZKUtil.parseAuth(arguments[6]), this, RETRIES, null);
    }

    public void format() throws Exception {
        elector.ensureParentZNode();
    }

    public void join() {
        elector.joinElection(name.getBytes(StandardCharsets.UTF_8));
    }

    public void quit() {
        elector.quitElection(false);
        events.add("quit");
    }

    public String active() throws Exception {
        return new String(elector.getActiveData(), StandardCharsets.UTF_8);
    }

    public List<String> events() {
        return events;
    }

    @Override
    public void becomeActive() {
        events.add("active");
    }

    @Override
    public void becomeStandby() {
        events.add("standby");
    }

    @Override
    public void enterNeutralMode() {
        events.add("neutral");
    }

    @Override
    public void notifyFatalError(String message) {
        events.add("fatal " + message);
    }

    @Override
    public void fenceOldActive(byte[] oldActive) {
        events.add("fence " + new String(oldActive, StandardCharsets.UTF_8));
    }
}
