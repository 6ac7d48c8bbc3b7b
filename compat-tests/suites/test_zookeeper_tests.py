"""Those of ZooKeeper's own tests that need only a client connection pass, from its `tests` jar.

Classes that are not named here start no server, reach into the server's objects, run quorum peers
inside their JVM, need key stores and data files that the jar lacks, or repeat these over Netty.
"""

import pytest

from harness.clients.redirect import run_class
from harness.ensemble import Member
from harness.identities import digest_id

pytestmark = pytest.mark.full

# With the number of tests that run. They reach a follower in an ensemble of three.
CLASSES = {
    "GetAllChildrenNumberTest": 2,
    "GetEphemeralsTest": 6,
    "RemoveWatchesCmdTest": 7,
    "RemoveWatchesTest": 48,
    "SaslAuthTest": 6,
    "ZKUtilTest": 4,
    "ZooKeeperTest": 39,
    "common.TimeTest": 1,
    "server.CreateTTLTest": 4,
    "test.ACLCountTest": 1,
    "test.ACLRootTest": 1,
    "test.ACLTest": 5,
    "test.AsyncOpsTest": 38,
    "test.AuthSHA2Test": 7,
    "test.AuthSHA3Test": 7,
    "test.AuthTest": 7,
    "test.BufferSizeTest": 3,
    "test.CheckTest": 2,
    "test.ChrootAsyncTest": 38,
    "test.ChrootClientTest": 15,
    "test.ChrootTest": 2,
    "test.ClientHammerTest": 2,
    "test.ClientRetryTest": 1,
    "test.ClientSkipACLTest": 15,
    "test.ClientTest": 15,
    "test.CreateTest": 3,
    "test.DigestAuthDisabledTest": 1,
    "test.DisconnectedWatcherTest": 4,
    "test.EnforceQuotaTest": 2,
    "test.EnsembleAuthTest": 7,
    "test.FourLetterWordsTest": 5,
    "test.FourLetterWordsWhiteListTest": 6,
    "test.GetChildren2Test": 2,
    "test.MaxCnxnsTest": 1,
    "test.MultiAsyncTransactionTest": 1,
    "test.MultiOperationTest": 60,
    "test.NullDataTest": 1,
    "test.PersistentRecursiveWatcherTest": 8,
    "test.PersistentWatcherACLTest": 10,
    "test.PersistentWatcherTest": 9,
    "test.RecoveryTest": 1,
    "test.SaslAuthDesignatedClientTest": 3,
    "test.SaslAuthFailDesignatedClientTest": 1,
    "test.SaslAuthFailFipsModeTest": 1,
    "test.SaslAuthFailTest": 2,
    "test.SaslAuthMissingClientConfigTest": 1,
    "test.SaslAuthRequiredFailNoSASLTest": 1,
    "test.SaslAuthRequiredFailWrongSASLTest": 1,
    "test.SaslAuthRequiredMultiClientTest": 2,
    "test.SaslAuthRequiredTest": 1,
    "test.SaslSuperUserTest": 2,
    "test.ServerCnxnTest": 1,
    "test.SessionInvalidationTest": 1,
    "test.SessionTest": 3,
    "test.SessionTimeoutTest": 8,
    "test.StatTest": 4,
    "test.SyncCallTest": 1,
    "test.WatcherFuncTest": 6,
    "test.WatcherTest": 7,
    "test.ZooKeeperQuotaTest": 7,
}
# These run on a standalone server: they expect its mode, or a root that never had children.
STANDALONE = {"test.AsyncOpsTest", "test.FourLetterWordsTest", "test.FourLetterWordsWhiteListTest"}
# What ZooKeeper's build sets for these classes, or they set only once their server has started.
PROPERTIES = {
    "test.BufferSizeTest": {"jute.maxbuffer": 100},
    "test.ChrootTest": {
        "zookeeper.DigestAuthenticationProvider.superDigest": digest_id("super:test")
    },
    "test.SaslAuthDesignatedClientTest": {"zookeeper.letAnySaslUserDoX": "anyone"},
    "test.SaslSuperUserTest": {"zookeeper.superUser.1": "other_super"},
}

INSIDE = "reads or changes the server's objects in its own JVM"
# Patterns of method names, each with the reason. A class that is not in CLASSES is out entirely.
LEFT_OUT = {
    "RemoveWatchesTest": {
        "testRemoveAll(Data|Child|Persistent|PersistentRecursive|)WatchesOnAPath": INSIDE,
        "testRemovePersistentWatchesOnAPathPartially": INSIDE,
        "testRemoveAllPersistentWatchesOnAPathPartially": INSIDE,
    },
    "ZKUtilTest": {"testValidateFileInput.*|testUnreadableFileInput": "tests local files"},
    "ZooKeeperTest": {"testWaitForConnection": "dials a port with no server of ours"},
    "server.CreateContainerTest": {".*": INSIDE},
    "server.CreateTTLTest": {"testCreate(Sequential|Async|)|testModifying|testMulti": INSIDE},
    "server.Emulate353TTLTest": {".*": INSIDE},
    "test.ACLTest": {
        "testAcls|testNettyIpAuthDefault|testIPAuthenticationIsValid.*": INSIDE,
        "testAuthWithIPV[46]Server": "embeds the server",
    },
    "test.BufferSizeTest": {"testStartupFailure.*": "needs data files that the jar lacks"},
    "test.CheckTest": {"testCluster.*": "runs quorum peers in its own JVM"},
    "test.ChrootClientTest": {"testPathValidation": INSIDE},
    "test.ClientSkipACLTest": {"testPathValidation": INSIDE},
    "test.ClientTest": {"testPathValidation": INSIDE},
    "test.KeyAuthClientTest": {".*": "needs KeyAuthenticationProvider, which Rookery refuses"},
    "test.SaslAuthDesignatedServerTest": {".*": "keeps the server's logins in its own JVM"},
    "test.SessionTest": {
        "testMinMaxSessionTimeout|testMaximumCnxnPerIP": INSIDE,
        "testSessionStateNoDupStateReporting": "races with its own watcher, while no server runs",
    },
    "test.WatcherTest": {"testWatcherCount": INSIDE},
    "test.ZooKeeperQuotaTest": {
        "testQuota|testDelete(Bytes|Count)Quota": INSIDE,
        "testSetQuotaWhen(.*HardQuota.*|.*LessThanExist.*|.*ExceedBytesQuota)": INSIDE,
    },
}


@pytest.mark.parametrize("name", CLASSES)
def test_class(name, subject, new_ensemble, tmp_path):
    ensemble = new_ensemble([Member(subject)] * (1 if name in STANDALONE else 3))
    left_out, properties = LEFT_OUT.get(name, {}), PROPERTIES.get(name, {})
    assert run_class(name, left_out, properties, ensemble, tmp_path) == CLASSES[name]
