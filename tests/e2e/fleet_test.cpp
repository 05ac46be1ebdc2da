// prof as an agent: restarts, files that could not be sent, labels, and the recipe for Pyroscope.
#include <fmt/format.h>

#include <csignal>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

class Fleet : public RecordingTest {
 protected:
  Fleet() { build("shares.c"); }

  std::string listing(const std::string& files) const { return run("ls -d " + files + " | sort -V | xargs").out; }
};

TEST_F(Fleet, RestartOverwritesNothingAndKeepCountsTheEarlierFiles) {
  must("touch p1.folded p7.folded; sleep 0.05; touch p12.folded other.folded p3x.folded");
  must("prof record --every 10s --keep 3 -o p%n.folded -- true");
  EXPECT_EQ(listing("*.folded"), "other.folded p3x.folded p7.folded p12.folded p13.folded\n");
  must("for run in 1 2 3; do prof record --every 10s -- true; done");
  EXPECT_EQ(must("ls prof.*Z.pb.gz | wc -l").out, "3\n");
}

TEST_F(Fleet, FailedSendIsTriedAgainLaterAndAfterARestart) {
  write("send", "echo $1 >> tries; test -e up && echo $1 >> sent");
  const std::string options = "--keep 1 -o %n.folded --after-write 'sh send' ";
  EXPECT_EQ(run("prof record --every 200ms " + options + "-- ./app 0.5").status, 125);
  const std::string owed = listing("*.folded");
  EXPECT_THAT(owed, HasSubstr("1.folded 2.folded"));
  must("rm tries");
  Job prof = start("exec prof record --every 1h " + options + "-- sleep 999");
  await("test -s tries");
  must("touch up");
  await("! ls -a | grep pending");
  EXPECT_EQ(must("sort -V sent | xargs").out, owed);
  kill(prof.pid(), SIGTERM);
  EXPECT_EQ(prof.wait().status, 128 + SIGTERM);
  EXPECT_EQ(must("ls *.folded | wc -l").out, "1\n");
}

TEST_F(Fleet, CommandLineCanBeLeftOut) {
  must("prof record --no-command-line --stats stats.json -o out.pb.gz -o out.html -- ./app 0.1 hunter2");
  EXPECT_NE(run("{ zcat out.pb.gz; cat stats.json out.html; } | grep -a hunter2").status, 0);
  EXPECT_THAT(read("stats.json"), ContainsRegex(R"("command": \[[^"]*"app"[^"]*\])"));
}

TEST_F(Fleet, ReportsFilterAndGroupByLabel) {
  must("prof record --label zone=a -o a.pb.gz -- ./app 0.2; prof record --label zone=b -o b.pb.gz -- ./app 0.4");
  must("prof record -o c.pb.gz -- ./app 0.1; prof report ?.pb.gz -o all.pb.gz");
  EXPECT_THAT(must("prof report all.pb.gz --by label:zone").out,
              ContainsRegex(" zone\n[^\n]* b\n[^\n]* a\n[^\n]* .none.\n"));
  EXPECT_EQ(must("prof report all.pb.gz --label zone=a --label zone=b -o - | sort").out,
            must("prof report [ab].pb.gz -o - | sort").out);
  EXPECT_THAT(must("prof report all.pb.gz --label zoen=a").err, ContainsRegex("no sample has the label 'zoen'.*zone"));
}

TEST_F(Fleet, SamplesCarryTheirCgroupAndContainer) {
  const std::string id = fmt::format("{:064x}", getpid());
  const std::string folder = must("findmnt -n -o TARGET -t cgroup2 | head -n 1 | tr -d '\\n'").out;
  const std::string cgroup = fmt::format("{}/docker-{}.scope", folder, id);
  if (folder.empty() || run("mkdir " + cgroup).status != 0) GTEST_SKIP() << "needs a cgroup of its own";
  run(fmt::format("prof record -- sh -c 'echo $$ > {0}/cgroup.procs; ./app 0.5; true'; rmdir {0}", cgroup));
  EXPECT_TRUE(Stacks(must("prof report -o - --label container=" + id).out).often(";work;", 0.9));
  EXPECT_THAT(must("prof report --by label:cgroup").out, HasSubstr("/docker-" + id));
}

// The mock wants what Pyroscope's /ingest does, and what its Node client sends.
TEST_F(Fleet, RecipeSendsEachPeriodToPyroscopeThroughAnOutage) {
  write("mock.py", R"(import http.server, os, urllib.parse
class Ingest(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        url = urllib.parse.urlparse(self.path)
        query = urllib.parse.parse_qs(url.query)
        seen = [url.path, *query["format"], *query["name"], *(self.headers[name] for name in ("Content-Type", "Authorization", "X-Scope-OrgID"))]
        print(*seen, file=open("requests", "a"))
        count = len(open("requests").readlines())
        if count > 2: open(f"got/{count}.pb.gz", "wb").write(body)
        self.send_response(200 if count > 2 else 503)
        self.end_headers()
server = http.server.HTTPServer(("127.0.0.1", 0), Ingest)
os.mkdir("got")
print(server.server_port, end="", file=open("port", "w"))
server.serve_forever())");
  const Job mock = start("exec /usr/bin/python3 mock.py");
  await("test -s port");
  must(
      "export no_proxy=127.0.0.1 PYROSCOPE_SERVER_ADDRESS=http://127.0.0.1:$(cat port)/ "
      "PYROSCOPE_APPLICATION_NAME='shop{zone=a&b}' "
      "PYROSCOPE_AUTH_TOKEN=token PYROSCOPE_TENANT_ID=team; "
      "prof record --every 200ms -o %n.pb.gz --after-write $SOURCE/cli/packaging/prof-to-pyroscope -- sh -c "
      "'./app 1; until test $(ls got | wc -l) -gt 2; do sleep 0.1; done'");
  EXPECT_EQ(must("sort -u requests").out, "/ingest pprof shop{zone=a&b} application/octet-stream Bearer token team\n");
  EXPECT_EQ(must("cksum got/* | cut -d' ' -f1 | sort").out, must("cksum *.pb.gz | cut -d' ' -f1 | sort").out);
}

TEST_F(Fleet, UnitsCommandLineIsOneThatProfTakes) {
  expect_refusal("export PROF_CGROUP=nowhere; eval $(sed -n 's/^ExecStart=//p' $SOURCE/cli/packaging/prof@.service)", 1,
                 "'nowhere' is not a cgroup");
}

}  // namespace
}  // namespace prof::test
