import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.atomic.AtomicValue;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.barriers.DistributedBarrier;
import org.apache.curator.framework.recipes.cache.ChildData;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.framework.recipes.locks.Lease;
import org.apache.curator.framework.recipes.nodes.PersistentTtlNode;
import org.apache.curator.retry.RetryForever;
import org.apache.curator.x.discovery.ServiceDiscovery;
import org.apache.curator.x.discovery.ServiceDiscoveryBuilder;
import org.apache.curator.x.discovery.ServiceInstance;
import org.apache.curator.x.discovery.ServiceProvider;
import org.apache.curator.x.discovery.ServiceType;
import org.apache.zookeeper.data.Stat;

/** One round of each recipe, with checks of what the recipe promises. */
class Recipes {
    private static final int TTL_MS = 400;

    private final Rivals rivals;
    private final String path;
    private final AtomicInteger holders = new AtomicInteger();
    private final AtomicInteger turns = new AtomicInteger();

    private Recipes(Rivals rivals) {
        this.rivals = rivals;
        path = rivals.path;
    }

    static Rivals.Round prepare(String name, Rivals rivals) throws Exception {
        Recipes recipes = new Recipes(rivals);
        return switch (name) {
            case "mutex" -> recipes::mutex;
            case "read-write-lock" -> recipes::readWriteLock;
            case "semaphore" -> recipes.semaphore();
            case "leader-latch" -> recipes::leaderLatch;
            case "barrier" -> recipes::barrier;
            case "atomic-counter" -> recipes.atomicCounter();
            case "cache" -> recipes.cache();
            case "ttl-node" -> recipes::ttlNode;
            case "service-discovery" -> recipes.serviceDiscovery();
            default -> throw new IllegalArgumentException("unknown recipe " + name);
        };
    }

    private void checkTurns(CuratorFramework client) throws Exception {
        int stored = Integer.parseInt(new String(client.getData().forPath(path)));
        Rivals.check(stored == turns.get(), "a holder sees the last holder's write");
    }

    /** Counts with a plain read and write, which only exclusion makes safe. */
    private void takeTurn(CuratorFramework client) throws Exception {
        Rivals.check(holders.incrementAndGet() == 1, "there is one holder");
        checkTurns(client);
        client.setData().forPath(path, Integer.toString(turns.incrementAndGet()).getBytes());
        Rivals.check(holders.decrementAndGet() == 0, "there is one holder");
    }

    /** The lock's directory is a container, which the servers delete whenever it is empty. */
    private void mutex(int round) throws Exception {
        rivals.race((place, client) -> {
            InterProcessLock lock = new InterProcessMutex(client, path + "/lock");
            lock.acquire();
            takeTurn(client);
            lock.release();
        });
    }

    private void readWriteLock(int round) throws Exception {
        CyclicBarrier allReading = new CyclicBarrier(Rivals.COUNT);
        rivals.race((place, client) -> {
            InterProcessReadWriteLock lock = new InterProcessReadWriteLock(client, path);
            lock.readLock().acquire();
            allReading.await();
            lock.readLock().release();

            lock.writeLock().acquire();
            takeTurn(client);
            lock.writeLock().release();

            lock.readLock().acquire();
            checkTurns(client);
            Rivals.check(holders.get() == 0, "a reader keeps writers out");
            lock.readLock().release();
        });
    }

    private Rivals.Round semaphore() throws Exception {
        // Curator gives up if the servers delete this directory as an empty container.
        rivals.clients.get(0).create().forPath(path + "/leases");
        CyclicBarrier bothLeased = new CyclicBarrier(2);
        return round -> rivals.race((place, client) -> {
            Lease lease = new InterProcessSemaphoreV2(client, path, 2).acquire();
            Rivals.check(holders.incrementAndGet() <= 2, "there are two leases");
            bothLeased.await();
            rivals.catchUp(client);
            holders.decrementAndGet();
            lease.close();
        });
    }

    private void leaderLatch(int round) throws Exception {
        rivals.race((place, client) -> {
            try (LeaderLatch latch = new LeaderLatch(client, path)) {
                latch.start();
                latch.await();
                takeTurn(client);
            }
        });
    }

    private void barrier(int round) throws Exception {
        CyclicBarrier allStopped = new CyclicBarrier(Rivals.COUNT);
        AtomicBoolean isOpen = new AtomicBoolean();
        String gate = path + "/" + round;
        new DistributedBarrier(rivals.clients.get(0), gate).setBarrier();
        rivals.race((place, client) -> {
            DistributedBarrier barrier = new DistributedBarrier(client, gate);
            rivals.catchUp(client);
            Rivals.check(!barrier.waitOnBarrier(1, TimeUnit.MILLISECONDS), "the barrier is shut");
            allStopped.await();
            if (place == 0) {
                rivals.catchUp(client);
                isOpen.set(true);
                barrier.removeBarrier();
            }
            barrier.waitOnBarrier();
            Rivals.check(isOpen.get(), "nobody passes a shut barrier");
        });
    }

    private DistributedAtomicLong counter(CuratorFramework client) {
        return new DistributedAtomicLong(client, path + "/count", new RetryForever(1));
    }

    private Rivals.Round atomicCounter() {
        Set<Long> drawn = ConcurrentHashMap.newKeySet();
        return round -> {
            rivals.race((place, client) -> {
                AtomicValue<Long> result = counter(client).increment();
                Rivals.check(result.succeeded() && drawn.add(result.postValue()), "no value repeats");
            });
            CuratorFramework reader = rivals.clients.get(0);
            rivals.catchUp(reader);
            long surplus = counter(reader).get().postValue() - drawn.size();
            Rivals.check(surplus >= 0 && surplus <= rivals.retries.get(), "each increment counts");
        };
    }

    /** In each round, each rival changes one node, and puts a new one in place of another. */
    private Rivals.Round cache() {
        List<CuratorCache> caches =
            rivals.clients.stream().map(client -> CuratorCache.build(client, path)).toList();
        caches.forEach(CuratorCache::start);
        return round -> {
            String value = Integer.toString(round);
            Map<String, String> expected = new HashMap<>(Map.of(path, "0"));
            for (int place = 0; place < Rivals.COUNT; place++) {
                expected.put(path + "/" + place, value);
                expected.put(path + "/" + place + "/" + round, value);
            }
            rivals.race((place, client) -> {
                String own = path + "/" + place;
                client.create().orSetData().forPath(own, value.getBytes());
                client.create().orSetData().forPath(own + "/" + round, value.getBytes());
                client.delete().quietly().forPath(own + "/" + (round - 1));
                Rivals.await(() -> expected.equals(caches.get(place).stream()
                    .collect(Collectors.toMap(ChildData::getPath, node -> new String(node.getData())))));
            });
        };
    }

    /** All keep one node alive for longer than its TTL. It goes once they have stopped. */
    private void ttlNode(int round) throws Exception {
        String node = path + "/" + round;
        rivals.race((place, client) -> {
            try (PersistentTtlNode kept = new PersistentTtlNode(client, node, TTL_MS, new byte[0])) {
                kept.start();
                Rivals.await(() -> {
                    Stat touched = client.checkExists().forPath(node + "/touch");
                    return touched != null && touched.getMtime() - touched.getCtime() > TTL_MS;
                });
            }
            Rivals.await(() -> client.checkExists().forPath(node) == null);
        });
    }

    /** Each rival's provider deals out all the instances of this round, and none of the last. */
    private Rivals.Round serviceDiscovery() throws Exception {
        rivals.clients.get(0).create().forPath(path + "/web");
        List<ServiceDiscovery<Void>> registries = new ArrayList<>();
        List<ServiceProvider<Void>> providers = new ArrayList<>();
        for (CuratorFramework client : rivals.clients) {
            ServiceDiscovery<Void> registry =
                ServiceDiscoveryBuilder.builder(Void.class).client(client).basePath(path).build();
            registry.start();
            registries.add(registry);
            ServiceProvider<Void> provider = registry.serviceProviderBuilder().serviceName("web").build();
            provider.start();
            providers.add(provider);
        }
        CyclicBarrier allMoved = new CyclicBarrier(Rivals.COUNT);
        return round -> {
            Set<ServiceInstance<Void>> expected = new HashSet<>();
            for (int place = 0; place < Rivals.COUNT; place++) {
                expected.add(instance(round, place));
            }
            rivals.race((place, client) -> {
                ServiceDiscovery<Void> registry = registries.get(place);
                registry.registerService(instance(round, place));
                registry.unregisterService(instance(round - 1, place));
                allMoved.await();
                Rivals.await(() -> {
                    // On reconnecting, Curator may register again what was just withdrawn.
                    for (ServiceInstance<Void> each : registry.queryForInstances("web")) {
                        if (!expected.contains(each)) {
                            client.delete().quietly().forPath(path + "/web/" + each.getId());
                        }
                    }
                    Set<ServiceInstance<Void>> dealt = new HashSet<>();
                    for (int turn = 0; turn < 2 * Rivals.COUNT; turn++) {
                        dealt.add(providers.get(place).getInstance());
                    }
                    return dealt.equals(expected);
                });
            });
        };
    }

    private static ServiceInstance<Void> instance(int round, int place) {
        String id = round + "-" + place;
        return new ServiceInstance<>("web", id, id, 80, null, null, 0, ServiceType.DYNAMIC, null, true);
    }
}
