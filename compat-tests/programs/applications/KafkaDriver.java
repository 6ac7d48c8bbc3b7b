import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.TopicExistsException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;
import org.apache.kafka.common.serialization.IntegerDeserializer;
import org.apache.kafka.common.serialization.IntegerSerializer;

/** Arguments: the driver's port, then the brokers' addresses. */
public class KafkaDriver extends Driver {
    private final Map<String, Object> settings;
    private final Admin admin;
    private final KafkaProducer<Integer, Integer> producer;

    public static void main(String[] arguments) throws Exception {
        new KafkaDriver(arguments[1]).serve(arguments[0]);
    }

    private KafkaDriver(String brokers) {
        settings = Map.of(
                "bootstrap.servers", brokers,
                "enable.metrics.push", false,
                "default.api.timeout.ms", 120_000,
                "max.block.ms", 120_000,
                "acks", "all",
                "enable.idempotence", true,
                "auto.offset.reset", "earliest",
                "enable.auto.commit", false);
        admin = Admin.create(settings);
        producer = new KafkaProducer<>(settings, new IntegerSerializer(), new IntegerSerializer());
    }

    public List<Integer> brokers() throws Exception {
        return ids(List.copyOf(admin.describeCluster().nodes().get()));
    }

    public void createTopic(String topic, int partitions, int replicas) throws Exception {
        try {
            admin.createTopics(List.of(new NewTopic(topic, partitions, (short) replicas))).all().get();
        } catch (ExecutionException error) {
            // A broker that loses the answer to its create tries again, and finds its own node.
            if (!(error.getCause() instanceof TopicExistsException)) {
                throw error;
            }
        }
    }

    public void deleteTopic(String topic) throws Exception {
        admin.deleteTopics(List.of(topic)).all().get();
    }

    public void widen(String topic, int partitions) throws Exception {
        admin.createPartitions(Map.of(topic, NewPartitions.increaseTo(partitions))).all().get();
    }

    public void configure(String topic, String key, String value) throws Exception {
        var change = new AlterConfigOp(new ConfigEntry(key, value), AlterConfigOp.OpType.SET);
        var resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
        admin.incrementalAlterConfigs(Map.of(resource, List.of(change))).all().get();
    }

    /** The leader, replicas and in-sync replicas of each partition that has a leader. */
    public List<?> partitions(String topic) throws Exception {
        try {
            return admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions().stream()
                    .filter(each -> each.leader() != null && !each.leader().isEmpty())
                    .map(each -> List.of(each.leader().id(), ids(each.replicas()), ids(each.isr())))
                    .toList();
        } catch (ExecutionException error) {
            if (error.getCause() instanceof UnknownTopicOrPartitionException) {
                return List.of();
            }
            throw error;
        }
    }

    public void reassign(String topic, int partition, String brokers) throws Exception {
        var target = new NewPartitionReassignment(Arrays.stream(brokers.split(",")).map(Integer::valueOf).toList());
        admin.alterPartitionReassignments(Map.of(new TopicPartition(topic, partition), Optional.of(target)))
                .all().get();
    }

    /** Returns once every in-sync replica has the message. */
    public void produce(String topic, int number) throws Exception {
        producer.send(new ProducerRecord<>(topic, number, number)).get();
    }

    /** Reads from the committed offsets of the topic's group to the present end, and commits that. */
    public List<Integer> consume(String topic) {
        var own = new HashMap<>(settings);
        own.put("group.id", topic);
        List<Integer> numbers = new ArrayList<>();
        try (var consumer = new KafkaConsumer<>(own, new IntegerDeserializer(), new IntegerDeserializer())) {
            consumer.subscribe(List.of(topic));
            Map<TopicPartition, Long> ends = Map.of();
            while (ends.isEmpty() || !hasReached(consumer, ends)) {
                consumer.poll(Duration.ofMillis(200)).forEach(record -> numbers.add(record.value()));
                if (ends.isEmpty()) {
                    ends = consumer.endOffsets(consumer.assignment());
                }
            }
            consumer.commitSync();
        }
        return numbers;
    }

    private static boolean hasReached(KafkaConsumer<?, ?> consumer, Map<TopicPartition, Long> ends) {
        return ends.entrySet().stream().allMatch(end -> consumer.position(end.getKey()) >= end.getValue());
    }

    private static List<Integer> ids(List<Node> nodes) {
        return nodes.stream().map(Node::id).toList();
    }
}
