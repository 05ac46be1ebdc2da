#include "core/process/title.h"

#include <gtest/gtest.h>

namespace prof {
namespace {

using std::string_view_literals::operator""sv;

TEST(Title, KeepsTheRoleAndDropsWhatTellsLikeWorkersApart) {
  EXPECT_EQ(title_in("postgres: 15/main: checkpointer \0\0"sv), "postgres: 15/main: checkpointer");
  EXPECT_EQ(title_in("postgres: alice shop 10.0.0.7(5432) SELECT"), "postgres: alice shop");
  EXPECT_EQ(title_in("postgres: alice shop [local] idle"), "postgres: alice shop");
  EXPECT_EQ(title_in("nginx: master process /usr/sbin/nginx -g daemon off;"), "nginx: master process");
  EXPECT_EQ(title_in("nginx: worker process\0nf\0"sv), "nginx: worker process");
}

TEST(Title, OrdinaryCommandHasNone) {
  for (const std::string_view command :
       {""sv, "ls\0-l\0"sv, "/opt/my app/run\0"sv, "my app\0now\0"sv, "redis-server *:6379"sv, "chrome --type=gpu"sv})
    EXPECT_EQ(title_in(command), "") << command;
}

TEST(Title, CgroupIsTheUnifiedOneIfThatIsInUseAndMayNameAContainer) {
  const std::string id(64, 'e');
  EXPECT_EQ(cgroup_in("4:memory:/a\n0::/b\n"), "/b");
  EXPECT_EQ(cgroup_in("5:cpu:/\n4:memory:/a\n0::/\n"), "/a");
  EXPECT_EQ(cgroup_in("0::/\n"), "");
  EXPECT_EQ(container_in("/kubepods.slice/pod12ab.slice/cri-containerd-" + id + ".scope"), id);
  EXPECT_EQ(container_in("/docker/" + id + "0"), "");
}

}  // namespace
}  // namespace prof
