package org.apache.zookeeper.server;

/** Hides the other class with which a test could open a server inside the JVM. */
public class NettyServerCnxnFactory extends NIOServerCnxnFactory {}
