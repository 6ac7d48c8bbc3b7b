import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.util.Bytes;

/** Argument: the driver's port. It finds the cluster through hbase-site.xml and the ensemble. */
public class HBaseDriver extends Driver {
    private static final byte[] FAMILY = Bytes.toBytes("f");
    private static final byte[] COLUMN = Bytes.toBytes("number");
    private static final byte[][] SPLITS = {{1}, {2}, {3}};

    private final Connection connection = ConnectionFactory.createConnection(HBaseConfiguration.create());
    private final Admin admin = connection.getAdmin();

    public static void main(String[] arguments) throws Exception {
        new HBaseDriver().serve(arguments[0]);
    }

    private HBaseDriver() throws IOException {}

    public int activeMaster() throws IOException {
        return admin.getMaster().getPort();
    }

    public List<Integer> regionServers() throws IOException {
        return admin.getRegionServers().stream().map(ServerName::getPort).toList();
    }

    /** The port of each region's server. */
    public List<Integer> hosts(String table) throws IOException {
        try (var locator = connection.getRegionLocator(TableName.valueOf(table))) {
            locator.clearRegionLocationCache();
            return locator.getAllRegionLocations().stream().map(region -> region.getPort()).toList();
        }
    }

    public void createTable(String table) throws IOException {
        var builder = TableDescriptorBuilder.newBuilder(TableName.valueOf(table));
        admin.createTable(builder.setColumnFamily(ColumnFamilyDescriptorBuilder.of(FAMILY)).build(), SPLITS);
    }

    public void dropTable(String table) throws IOException {
        admin.disableTable(TableName.valueOf(table));
        admin.deleteTable(TableName.valueOf(table));
    }

    public List<TableName> tables() throws IOException {
        return List.of(admin.listTableNames());
    }

    /** Successive numbers go to successive regions. */
    public void put(String table, int number) throws IOException {
        byte[] value = Bytes.toBytes(number);
        byte[] row = Bytes.add(new byte[] {(byte) (number % (SPLITS.length + 1))}, value);
        try (var handle = connection.getTable(TableName.valueOf(table))) {
            handle.put(new Put(row).addColumn(FAMILY, COLUMN, value));
        }
    }

    public List<Integer> scan(String table) throws IOException {
        List<Integer> numbers = new ArrayList<>();
        try (var handle = connection.getTable(TableName.valueOf(table)); var rows = handle.getScanner(FAMILY)) {
            rows.forEach(row -> numbers.add(Bytes.toInt(row.getValue(FAMILY, COLUMN))));
        }
        return numbers;
    }
}
