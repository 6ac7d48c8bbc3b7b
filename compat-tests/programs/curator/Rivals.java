import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.RetryPolicy;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.retry.RetryForever;

/** Clients that contend under one path, each with a session that must last. */
class Rivals {
    static final int COUNT = 4;
    private static final int TIMEOUT_MS = 120_000;

    interface Round {
        void play(int number) throws Exception;
    }

    interface Job {
        void run(int place, CuratorFramework client) throws Exception;
    }

    final String path;
    final List<CuratorFramework> clients = new ArrayList<>();
    /** Each retry may repeat a write whose answer was lost. */
    final AtomicInteger retries = new AtomicInteger();
    private final ExecutorService threads = Executors.newFixedThreadPool(COUNT);

    Rivals(String connectString, String path) throws Exception {
        this.path = path;
        RetryPolicy counted = (count, elapsed, sleeper) -> {
            retries.incrementAndGet();
            return new RetryForever(100).allowRetry(count, elapsed, sleeper);
        };
        for (int place = 0; place < COUNT; place++) {
            CuratorFramework client =
                CuratorFrameworkFactory.newClient(connectString, TIMEOUT_MS, TIMEOUT_MS, counted);
            client.getConnectionStateListenable()
                .addListener((ignored, state) -> check(state != ConnectionState.LOST, "a session lasts"));
            client.start();
            clients.add(client);
        }
        clients.get(0).create().forPath(path, "0".getBytes());
    }

    /** Runs the job for all at once. */
    void race(Job job) throws InterruptedException {
        List<Callable<Void>> jobs = new ArrayList<>();
        for (CuratorFramework client : clients) {
            int place = jobs.size();
            jobs.add(() -> {
                try {
                    job.run(place, client);
                } catch (Exception error) {
                    fail(error);
                }
                return null;
            });
        }
        threads.invokeAll(jobs);
    }

    /** A write, after which the client's server has every earlier one. */
    void catchUp(CuratorFramework client) throws Exception {
        client.setData().forPath("/");
    }

    /** The harness gives up on a condition that never comes. */
    static void await(Callable<Boolean> condition) throws Exception {
        while (!condition.call()) {
            Thread.sleep(10);
        }
    }

    static void check(boolean holds, String promise) {
        if (!holds) {
            fail(new AssertionError("not true that " + promise));
        }
    }

    static void fail(Throwable error) {
        error.printStackTrace();
        Runtime.getRuntime().halt(1);
    }
}
