import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;

/**
 * Plays rounds of Curator's recipes without a break. It answers each line of input once every
 * recipe has played three more, and exits with 1 as soon as one breaks its promise.
 *
 * <p>Arguments: the connect string, then the recipes.
 */
public class Contest {
    private static final int ROUNDS = 3;

    public static void main(String[] arguments) throws Exception {
        List<Semaphore> played = new ArrayList<>();
        for (String name : List.of(arguments).subList(1, arguments.length)) {
            Semaphore rounds = new Semaphore(0);
            played.add(rounds);
            new Thread(() -> play(name, arguments[0], rounds), name).start();
        }
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        while (input.readLine() != null) {
            played.forEach(Semaphore::drainPermits);
            for (int n = 0; n < played.size(); n++) {
                System.err.println("Waiting for " + arguments[n + 1]);
                played.get(n).acquire(ROUNDS);
            }
            System.out.println("played");
        }
        System.exit(0);
    }

    private static void play(String name, String connectString, Semaphore rounds) {
        try {
            Rivals.Round round = Recipes.prepare(name, new Rivals(connectString, "/" + name));
            for (int number = 1; ; number++) {
                round.play(number);
                rounds.release();
            }
        } catch (Exception error) {
            Rivals.fail(error);
        }
    }
}
