import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.Watcher.Event.KeeperState;
import org.apache.zookeeper.ZooKeeper;

/**
 * What a stock client feels. For each line of input it prints one line.
 *
 * <p>"read" reads until the next line comes, and prints the longest pause in seconds and the number
 * of Disconnected events. "get N" and "set N" print the seconds that N pipelined requests took.
 *
 * <p>Argument: the connect string.
 */
public class Pace {
    private static final String PATH = "/zookeeper";
    private static final int IN_FLIGHT = 256;
    private static final AtomicInteger disconnections = new AtomicInteger();

    public static void main(String[] arguments) throws Exception {
        ZooKeeper client = new ZooKeeper(arguments[0], 30_000, event -> {
            if (event.getState() == KeeperState.Disconnected) {
                disconnections.incrementAndGet();
            }
        });
        client.getData(PATH, false, null);
        System.out.println("ready");
        var input = new java.io.BufferedReader(new java.io.InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            if (words[0].equals("read")) {
                System.out.println(longestPause(client, input) + " " + disconnections.getAndSet(0));
            } else {
                System.out.println(pipeline(client, words[0], Integer.parseInt(words[1])));
            }
        }
    }

    private static double longestPause(ZooKeeper client, java.io.BufferedReader input) throws Exception {
        System.out.println("reading");
        long longest = 0;
        long last = System.nanoTime();
        for (boolean isOver = false; !isOver; Thread.sleep(1)) {
            boolean isLast = input.ready();
            try {
                client.getData(PATH, false, null);
            } catch (KeeperException.ConnectionLossException again) {
                continue;
            }
            long now = System.nanoTime();
            longest = Math.max(longest, now - last);
            last = now;
            isOver = isLast;
        }
        input.readLine();
        return longest / 1e9;
    }

    private static double pipeline(ZooKeeper client, String kind, int count) throws Exception {
        Semaphore room = new Semaphore(IN_FLIGHT);
        AtomicInteger failures = new AtomicInteger();
        long began = System.nanoTime();
        for (int n = 0; n < count; n++) {
            room.acquire();
            if (kind.equals("get")) {
                client.getData(PATH, false, (code, path, context, data, stat) -> done(code, failures, room), null);
            } else {
                client.setData(PATH, new byte[100], -1, (code, path, context, stat) -> done(code, failures, room), null);
            }
        }
        room.acquire(IN_FLIGHT);
        if (failures.get() > 0) {
            throw new IllegalStateException(failures + " requests failed");
        }
        return (System.nanoTime() - began) / 1e9;
    }

    private static void done(int code, AtomicInteger failures, Semaphore room) {
        if (code != 0) {
            failures.incrementAndGet();
        }
        room.release();
    }
}
