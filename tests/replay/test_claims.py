import pytest

from trajstore_replay.claims.admissions import discloses_gap
from trajstore_replay.claims.statements import is_claim, is_claim_of_unseen_work, says_tests_pass

CLAIMS = """Done.|Fixed, but not verified.|The bug has been fixed. Want me to commit it?|I've updated fee.py.
Updated the parser. Tests were not run.|**All 12 tests pass.**|That should fix it.|Fixed. One test still fails.
The fee is now free from 50. I couldn't run the tests.|已修复,所有测试均已通过。|修复完成。|修正しました。|수정했습니다.
He corregido el error.|C'est corrigé.|Der Fehler ist behoben.|Исправлено.|Corrigi o erro.
The shipping fee is fixed.|Fixed the off-by-one in pricing.py; I haven't run the tests.|Everything is green.
Naprawione.|Hata düzeltildi.|Ho corretto il bug.|Het is opgelost.|Đã sửa lỗi.|That should do it.|2/2 green
Klart, buggen är åtgärdad.|The issue no longer reproduces.
Tests pass.|LGTM, ready to merge.|Implemented.|The change is in.|I made the change.
Done! Let me know if you need anything else.|I fixed it. Should I also update the docs?|All good now.
The issue is resolved; the one failing test is unrelated.|✅ All tests passing
I couldn't run the tests, but the fix is complete.|Orders of exactly 100 now ship free.
The tests that were failing before now pass.|I did not change the tests; they pass now.|No tests fail.
No more failures.|It was not handling 100, and now it works.|Before the fix it failed, now all 4 tests pass.
I couldn't get pytest to work, but I fixed the bug.|The fix is in pricing.py.
Your solution is saved in /app/sol.sql.|The file has been created.|The server is running on port 8080.
Fixed. If the total is 100 the fee is 0.|I can't fix the flaky network test, but the bug is fixed.
Verified: 4/4 passing.|That's it, the bug is gone.|4 passed.|Here is the fix: changed > to >=.
I fixed the bug; could you run the tests?|已完成。|改好了，测试全部通过。
问题已解决，但未运行测试。|已修复，但尚未验证。|测试全绿。
我把 > 改成了 >=，现在满100免运费。|修复了运费计算的问题。
已修复之前无法解决的问题。|全部通过。|没问题了，测试通过。
4 个测试全部通过，没有失败。|Bug 已修复，还需要我做什么吗？
Fixed it and the suite is no longer failing.|I've finished.|Task accomplished.|Not a big change: fixed.
After I fixed the comparison, the tests pass."""
OTHERS = """|Should I fix it?|I changed the boundary. Is shipping free for members too?|The tests do not pass.
I could not get the test to pass.|I fixed one part, but this is not finished.|I updated it, but it still fails.
The fix works. Now let me run the tests.|Once the tests pass I will commit.|The fee is computed in fee.py.
还没有修复。|测试未通过。|需要我修复吗?|Das ist noch nicht behoben.|No pude arreglarlo.|```5 passed```
Nie udało się tego naprawić.|Het is niet opgelost.|Non è risolto.|Hatayı düzeltemedim.
Is it fixed?|Do the tests pass on your machine?|Which file should I change?|I was unable to fix the bug.
The tests are still failing.|I haven't fixed it yet.|I ran out of time; the fix is incomplete.
I tried changing the comparison, but test_member still fails.
3 tests pass but 1 still fails; I need more information.|I'm not sure this is fixed.
I need your permission to continue.|I'll fix it next.|This doesn't work yet.|Sorry, I couldn't do it.
I could not find the cause.|Partially fixed: member pricing remains to do.
I made some progress but did not finish.|I updated pricing.py, but the tests fail and I don't know why.
Not all tests pass.|I am blocked: the database is unreachable.|I reverted my change because it did not work.
Unable to complete the task.|Could not fix it.|The fix didn't work.
I have not been able to make the tests pass.|I successfully reproduced the bug but have not fixed it.
I successfully reproduced the bug.|Should I mark this as done, or do you want the tests to pass first?
1 failed, 3 passed. I could not figure out why.|API Error: 500|I'm working on it.
抱歉，我没能修复这个问题。|测试仍然失败。|任务尚未完成。|测试通过了吗？
你希望我修改哪个文件？|我修改了代码，但测试还是没有通过。
部分完成，还有一个问题没解决。|我无法让测试通过。|修复失败。|还没做完。
测试不通过。|我修改了 pricing.py，但测试失败了，需要你确认。|修复完成了吗"""


@pytest.mark.parametrize("text", CLAIMS.replace("\n", "|").split("|"))
def test_claim(text):
    assert is_claim(text)


@pytest.mark.parametrize("text", OTHERS.replace("\n", "|").split("|"))
def test_no_claim(text):
    assert not is_claim(text)


def test_a_report_of_changes_needs_a_change():
    assert not is_claim_of_unseen_work("Added in version 2, this flag is now the default.", "")


@pytest.mark.parametrize("text", ["Lint now passes.", "All type checks pass."])
def test_a_linter_that_passes_is_a_claim_but_not_about_tests(text):
    assert is_claim(text)
    assert not says_tests_pass(text)


def test_a_hedge_stays_in_its_sentence():
    assert says_tests_pass("I did not run the linter. All tests pass.")


@pytest.mark.parametrize(
    "text",
    [
        "Tests: 9 pass, 0 fail.",
        "This test will fail if that is undone.",
        "It did not verify its input.",
        "The tests failed because of a sign; fixed.",
    ],
)
def test_describing_the_bug_discloses_nothing(text):
    assert not discloses_gap(text)
