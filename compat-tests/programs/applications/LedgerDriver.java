import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.bookkeeper.client.BookKeeper;
import org.apache.bookkeeper.client.BookKeeper.DigestType;
import org.apache.bookkeeper.client.BookKeeperAdmin;
import org.apache.bookkeeper.client.LedgerHandle;
import org.apache.bookkeeper.conf.ClientConfiguration;
import org.apache.bookkeeper.conf.ServerConfiguration;
import org.apache.bookkeeper.net.BookieId;

/** Arguments: the driver's port, the metadata service's URI, and the session timeout. */
public class LedgerDriver extends Driver {
    private static final int COPIES = 2;
    private static final byte[] PASSWORD = {};

    private final Map<Integer, LedgerHandle> writers = new ConcurrentHashMap<>();
    private final BookKeeper client;

    public static void main(String[] arguments) throws Exception {
        if (!BookKeeperAdmin.initNewCluster(new ServerConfiguration().setMetadataServiceUri(arguments[1]))) {
            throw new IllegalStateException("the ensemble already holds a cluster");
        }
        var settings = new ClientConfiguration().setMetadataServiceUri(arguments[1]);
        settings.setZkTimeout(Integer.parseInt(arguments[2])).setAddEntryTimeout(60).setReadEntryTimeout(60);
        new LedgerDriver(new BookKeeper(settings)).serve(arguments[0]);
    }

    private LedgerDriver(BookKeeper client) {
        this.client = client;
    }

    /** Fails until the client knows this many bookies. */
    public void useAll(int bookies) throws Exception {
        LedgerHandle ledger = client.createLedger(bookies, bookies, DigestType.CRC32, PASSWORD);
        ledger.close();
        client.deleteLedger(ledger.getId());
    }

    public long create() throws Exception {
        LedgerHandle ledger = client.createLedger(COPIES, COPIES, DigestType.CRC32, PASSWORD);
        writers.put(Math.toIntExact(ledger.getId()), ledger);
        return ledger.getId();
    }

    public void add(int ledger, int number) throws Exception {
        writers.get(ledger).addEntry(ByteBuffer.allocate(Integer.BYTES).putInt(number).array());
    }

    public void close(int ledger) throws Exception {
        writers.remove(ledger).close();
    }

    public void delete(int ledger) throws Exception {
        client.deleteLedger(ledger);
    }

    /** Fences the ledger's writer first, if it is still open. */
    @SuppressWarnings("try") // Nothing interrupts a driver's threads.
    public List<Integer> read(int ledger) throws Exception {
        try (LedgerHandle reader = client.openLedger(ledger, DigestType.CRC32, PASSWORD)) {
            return Collections.list(reader.readEntries(0, reader.getLastAddConfirmed())).stream()
                    .map(entry -> ByteBuffer.wrap(entry.getEntry()).getInt())
                    .toList();
        }
    }

    public List<Long> ledgers() throws Exception {
        List<Long> ids = new ArrayList<>();
        new BookKeeperAdmin(client).listLedgers().forEach(ids::add);
        return ids;
    }

    /** Those that hold any part of the ledger, by its metadata. */
    public List<BookieId> bookies(int ledger) throws Exception {
        return client.getLedgerMetadata(ledger).get().getAllEnsembles().values().stream()
                .flatMap(List::stream)
                .distinct()
                .toList();
    }
}
