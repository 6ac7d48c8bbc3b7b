package org.apache.zookeeper.server;

import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * Hides ZooKeeper's class of this name, so that no test can open a server inside the JVM.
 * It asks harness/clients/redirect.py for one instead.
 */
public class NIOServerCnxnFactory extends ServerCnxnFactory {
    // Some tests replace System.out.
    private static final PrintStream HARNESS =
        new PrintStream(new FileOutputStream(FileDescriptor.out), true);
    private static final BufferedReader ANSWERS =
        new BufferedReader(new InputStreamReader(System.in));

    private InetSocketAddress address;
    private int connectionsPerHost;

    private static synchronized void ask(List<String> words) {
        HARNESS.println("\nharness\t" + String.join("\t", words));
        try {
            ANSWERS.readLine();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    @Override
    public void configure(InetSocketAddress address, int perHost, int backlog, boolean secure) {
        this.address = address;
        connectionsPerHost = Math.max(perHost, 0);
    }

    /** The server object is dropped, so a test that reaches for it fails. */
    @Override
    public void startup(ZooKeeperServer server, boolean startServer) {
        List<String> words = new ArrayList<>(List.of(
            "start",
            server.getTxnLogFactory().getSnapDir().toString(),
            Integer.toString(server.getTickTime()),
            Integer.toString(connectionsPerHost)));
        System.getProperties().forEach((key, value) -> {
            if (key.toString().matches("(zookeeper|jute|znode|readonlymode|java\\.security)\\..*")) {
                words.add(key + "=" + value);
            }
        });
        ask(words);
    }

    @Override
    public void shutdown() {
        ask(List.of("stop"));
    }

    @Override
    public InetSocketAddress getLocalAddress() {
        return address;
    }

    @Override
    public int getLocalPort() {
        return address.getPort();
    }

    @Override
    public int getMaxClientCnxnsPerHost() {
        return connectionsPerHost;
    }

    private static UnsupportedOperationException outside() {
        return new UnsupportedOperationException("the server is outside this JVM");
    }

    @Override public void setMaxClientCnxnsPerHost(int perHost) { throw outside(); }
    @Override public Iterable<ServerCnxn> getConnections() { throw outside(); }
    @Override public void reconfigure(InetSocketAddress address) { throw outside(); }
    @Override public int getSocketListenBacklog() { throw outside(); }
    @Override public void join() { throw outside(); }
    @Override public void start() { throw outside(); }
    @Override public void closeAll(ServerCnxn.DisconnectReason reason) { throw outside(); }
    @Override public void resetAllConnectionStats() { throw outside(); }
    @Override public Iterable<Map<String, Object>> getAllConnectionInfo(boolean brief) { throw outside(); }
}
