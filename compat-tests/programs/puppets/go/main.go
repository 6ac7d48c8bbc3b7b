// The client go-zookeeper/zk under the commands of harness/clients/puppet.py.
package main

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
)

var codes = map[error]int{
	zk.ErrNoNode:                  -101,
	zk.ErrNoAuth:                  -102,
	zk.ErrBadVersion:              -103,
	zk.ErrNoChildrenForEphemerals: -108,
	zk.ErrNodeExists:              -110,
	zk.ErrNotEmpty:                -111,
}

func main() {
	timeout := time.Duration(number(os.Args[2])) * time.Millisecond
	client, _, err := zk.Connect(strings.Split(os.Args[1], ","), timeout, zk.WithEventCallback(report))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		if answer, err := run(client, strings.Fields(input.Text())); err == nil {
			fmt.Println("ok", answer)
		} else if code, known := codes[err]; known {
			fmt.Println("error", code)
		} else {
			log.Fatal(err)
		}
	}
}

func report(event zk.Event) {
	switch {
	case event.Type != zk.EventSession:
		fmt.Println("event", int(event.Type), event.Path)
	case event.State == zk.StateHasSession:
		fmt.Println("state connected")
	case event.State == zk.StateExpired:
		fmt.Println("state expired")
	}
}

func run(client *zk.Conn, words []string) (answer string, err error) {
	path, open := words[1], zk.WorldACL(zk.PermAll)
	switch words[0] {
	case "create":
		return client.Create(path, []byte(words[2]), number(words[3]), open)
	case "get":
		data, stat, err := client.Get(path)
		return string(data) + " " + show(stat), err
	case "set":
		stat, err := client.Set(path, []byte(words[2]), number(words[3]))
		return show(stat), err
	case "children":
		names, _, err := client.Children(path)
		return strings.Join(names, " "), err
	case "acl":
		acl, _, err := client.GetACL(path)
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("%d %s %s", acl[0].Perms, acl[0].Scheme, acl[0].ID), nil
	case "delete":
		err = client.Delete(path, number(words[2]))
	case "auth":
		err = client.AddAuth("digest", []byte(words[1]))
	case "protect":
		_, err = client.SetACL(path, zk.AuthACL(zk.PermAll), -1)
	case "watch-data":
		_, _, _, err = client.GetW(path)
	case "watch-exists":
		_, _, _, err = client.ExistsW(path)
	case "watch-children":
		_, _, _, err = client.ChildrenW(path)
	case "multi":
		_, err = client.Multi(
			&zk.CreateRequest{Path: path + "/new", Acl: open},
			&zk.CheckVersionRequest{Path: path, Version: number(words[2])},
			&zk.SetDataRequest{Path: path, Data: []byte("multi"), Version: -1},
			&zk.DeleteRequest{Path: path + "/old", Version: -1},
		)
	case "sync":
		_, err = client.Sync(path)
	default:
		err = fmt.Errorf("unknown command %s", words[0])
	}
	return "", err
}

func show(s *zk.Stat) string {
	if s == nil {
		return ""
	}
	return fmt.Sprint(s.Czxid, s.Mzxid, s.Ctime, s.Mtime, s.Version, s.Cversion, s.Aversion,
		s.EphemeralOwner, s.DataLength, s.NumChildren, s.Pzxid)
}

func number(word string) int32 {
	value, err := strconv.ParseInt(word, 10, 32)
	if err != nil {
		log.Fatal(err)
	}
	return int32(value)
}
