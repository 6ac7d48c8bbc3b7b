package org.apache.zookeeper;

/** Hides the tests' class of this name, so that they dial only the harness's server. */
public final class PortAssignment {
    public static int unique() {
        return Integer.getInteger("harness.port");
    }
}
