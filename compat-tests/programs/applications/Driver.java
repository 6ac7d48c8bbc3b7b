import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Collection;
import java.util.Objects;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;

/**
 * Keeps an application's stock client in one JVM for a whole suite. A request on loopback for
 * /method/argument/... calls that public method, whose parameters are strings or ints.
 */
public abstract class Driver {
    /** Answers once the driver is up. */
    public void ready() {}

    protected void serve(String port) throws IOException {
        var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(port));
        HttpServer server = HttpServer.create(address, 0);
        server.createContext("/", this::answer);
        server.setExecutor(Executors.newCachedThreadPool());
        server.start();
    }

    private void answer(HttpExchange exchange) throws IOException {
        try {
            Object result = call(exchange.getRequestURI().getPath().substring(1).split("/"));
            send(exchange, 200, result instanceof Collection<?> items
                    ? items.stream().map(String::valueOf).collect(Collectors.joining("\n"))
                    : Objects.toString(result, ""));
        } catch (Exception error) {
            var trace = new StringWriter();
            Throwable cause = error instanceof InvocationTargetException ? error.getCause() : error;
            cause.printStackTrace(new PrintWriter(trace));
            send(exchange, 500, trace.toString());
        }
    }

    private Object call(String[] words) throws ReflectiveOperationException {
        Method method = Arrays.stream(getClass().getMethods())
                .filter(each -> each.getName().equals(words[0]))
                .findFirst()
                .orElseThrow(() -> new NoSuchMethodException(words[0]));
        Class<?>[] types = method.getParameterTypes();
        Object[] arguments = new Object[types.length];
        for (int n = 0; n < types.length; n++) {
            arguments[n] = types[n] == int.class ? Integer.valueOf(words[n + 1]) : words[n + 1];
        }
        return method.invoke(this, arguments);
    }

    private static void send(HttpExchange exchange, int status, String text) throws IOException {
        try (exchange) {
            exchange.sendResponseHeaders(status, 0);
            exchange.getResponseBody().write(text.getBytes(StandardCharsets.UTF_8));
        }
    }
}
