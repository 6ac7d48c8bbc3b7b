/* ZooKeeper's C client under the commands of harness/clients/puppet.py. */
#define THREADED
#include <inttypes.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zookeeper/zookeeper.h>

enum { WORD = 256, LINE = 1024 };

static sem_t synced;
static int sync_code;

static void report(zhandle_t *client, int type, int state, const char *path, void *context) {
    if (type != ZOO_SESSION_EVENT) {
        printf("event %d %s\n", type, path);
    } else if (state == ZOO_CONNECTED_STATE) {
        printf("state connected\n");
    } else if (state == ZOO_EXPIRED_SESSION_STATE) {
        printf("state expired\n");
    }
}

static void on_sync(int code, const char *path, const void *context) {
    sync_code = code;
    sem_post(&synced);
}

static void show(FILE *out, const struct Stat *s) {
    fprintf(out, " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64, s->czxid, s->mzxid, s->ctime, s->mtime);
    fprintf(out, " %d %d %d %" PRId64, s->version, s->cversion, s->aversion, s->ephemeralOwner);
    fprintf(out, " %d %d %" PRId64, s->dataLength, s->numChildren, s->pzxid);
}

static int multi(zhandle_t *client, const char *path, int version) {
    char new[LINE], old[LINE];
    zoo_op_t operations[4];
    zoo_op_result_t results[4];
    snprintf(new, sizeof new, "%s/new", path);
    snprintf(old, sizeof old, "%s/old", path);
    zoo_create_op_init(&operations[0], new, NULL, -1, &ZOO_OPEN_ACL_UNSAFE, 0, NULL, 0);
    zoo_check_op_init(&operations[1], path, version);
    zoo_set_op_init(&operations[2], path, "multi", 5, -1, NULL);
    zoo_delete_op_init(&operations[3], old, -1);
    return zoo_multi(client, 4, operations, results);
}

static int run(zhandle_t *client, const char *line, FILE *out) {
    char command[WORD] = "", path[WORD] = "", word[WORD] = "", text[WORD] = "";
    int number = 0, length = WORD - 1, code;
    struct Stat stat = {0};
    struct String_vector names = {0};
    struct ACL_vector acl = {0};
    sscanf(line, "%255s %255s %255s %d", command, path, word, &number);

    if (!strcmp(command, "create")) {
        code = zoo_create(client, path, word, strlen(word), &ZOO_OPEN_ACL_UNSAFE, number, text, WORD);
        fprintf(out, " %s", text);
    } else if (!strcmp(command, "get")) {
        code = zoo_get(client, path, 0, text, &length, &stat);
        fprintf(out, " %s", text);
        show(out, &stat);
    } else if (!strcmp(command, "set")) {
        code = zoo_set2(client, path, word, strlen(word), number, &stat);
        show(out, &stat);
    } else if (!strcmp(command, "children")) {
        code = zoo_get_children2(client, path, 0, &names, &stat);
        for (int n = 0; n < names.count; n++) {
            fprintf(out, " %s", names.data[n]);
        }
    } else if (!strcmp(command, "acl")) {
        if ((code = zoo_get_acl(client, path, &acl, &stat)) == ZOK) {
            fprintf(out, " %d %s %s", acl.data->perms, acl.data->id.scheme, acl.data->id.id);
        }
    } else if (!strcmp(command, "delete")) {
        code = zoo_delete(client, path, atoi(word));
    } else if (!strcmp(command, "auth")) {
        code = zoo_add_auth(client, "digest", path, strlen(path), NULL, NULL);
    } else if (!strcmp(command, "protect")) {
        code = zoo_set_acl(client, path, -1, &ZOO_CREATOR_ALL_ACL);
    } else if (!strcmp(command, "watch-data")) {
        code = zoo_get(client, path, 1, text, &length, NULL);
    } else if (!strcmp(command, "watch-exists")) {
        code = zoo_exists(client, path, 1, NULL);
        code = code == ZNONODE ? ZOK : code;
    } else if (!strcmp(command, "watch-children")) {
        code = zoo_get_children(client, path, 1, &names);
    } else if (!strcmp(command, "multi")) {
        code = multi(client, path, atoi(word));
    } else if (!strcmp(command, "sync")) {
        if ((code = zoo_async(client, path, on_sync, NULL)) == ZOK) {
            sem_wait(&synced);
            code = sync_code;
        }
    } else {
        fprintf(stderr, "unknown command %s\n", command);
        exit(EXIT_FAILURE);
    }
    deallocate_String_vector(&names);
    deallocate_ACL_vector(&acl);
    return code;
}

int main(int count, char **arguments) {
    setlinebuf(stdout);
    sem_init(&synced, 0, 0);
    zhandle_t *client = zookeeper_init(arguments[1], report, atoi(arguments[2]), NULL, NULL, 0);
    if (!client) {
        perror("zookeeper_init");
        return EXIT_FAILURE;
    }
    for (char line[LINE]; fgets(line, sizeof line, stdin);) {
        char answer[LINE] = "";
        FILE *out = fmemopen(answer, sizeof answer, "w");
        int code = run(client, line, out);
        fclose(out);
        if (code == ZOK) {
            printf("ok%s\n", answer);
        } else {
            printf("error %d\n", code);
        }
    }
    zookeeper_close(client);
    return EXIT_SUCCESS;
}
