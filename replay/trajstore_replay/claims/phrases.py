"""How agents word things, by language. The patterns are matched against lower-case text without code blocks.

done           the work is done or fixed
reported       a change was made
passing        tests pass
hedge          just before or inside one of those three, takes it back
unfinished     an admission that outweighs all else
still_failing  an admission that outweighs a mere report
continuing     in the last sentence: the agent means to go on
all            with `passing`: every test
question       the end of a sentence that asks
offer          a closing question that only offers more
unchecked      an admission that the work was not tested
failing        an admission that a test fails
not_now        with `passing`: they did earlier, or only should
not_tests      with `passing`: it is a linter or a build that passes
only_some      with `passing`: a part of the tests
named_passes   the test called `test_named` passes or was fixed
named_added    it is only reported as written
exception      beside those two, any word that hints at its failure
trouble        any sign that the work is not over
own_work       the agent itself fixed, committed or pushed something
others_work    a patch or the like is said to fix something
inquiry        a prompt that asks for a review or an answer
order          a prompt that asks for a change
review         the form or the words of a review
code_fixed     code was fixed or written
paperwork      the subject is a document, a commit, a branch or the like
whole_suite    every test of the project passes
count          a number of passing tests, in the one group that takes part
"""

_FINISHED = "done|fixed|completed?|finished|resolved|solved|addressed|ready|in place|corrected|repaired|accomplished"
_CHANGED = (
    "implemented|added|updated|changed|created|wrote|written|rewrote|refactored|renamed|removed|replaced|modified"
    "|patched"
    "|adjusted|applied|made|moved|switched|converted|configured|built|set up|saved|generated|introduced|extended|edited"
    "|reworked|wired|simplified|migrated|installed|deleted|restored|tightened|aligned|enabled|ensured|improved"
    "|recovered|committed|pushed|merged|rebased|amended|bumped|upgraded|extracted|cleaned up|addressed|dropped"
)
_CODE = r"(?:bugs?|crash|errors?|exception|regression|failure|tests?|function|code|logic|\w+\.(?:py|[jt]sx?|go|rs))"
_TESTS_PASS = (
    r"\b(?:tests?|checks?|specs?|suites?|cases|everything|all|they|ci)\b[^.\n]{0,40}?\b(?:pass(?:es|ed|ing)?"
    r"|green|succeed\w*)\b"
    r"|\b\d+ (?:pass(?:ed|ing)|green)\b"
    r"|\bpass(?:es|ed|ing) (?:all|the|every|now)\b|\b(?:now|test\w*|\w*test`?) pass(?:es|ed)?\b"
)

# Their patterns are slow to compile, and ASCII text does without them.
OTHER_SCRIPTS = ("Chinese", "Japanese", "Korean", "Russian", "Ukrainian", "Hindi", "Arabic", "Vietnamese")

LANGUAGES: dict[str, dict[str, str]] = {
    "English": {
        "done": rf"^\W*(?:all |now )?(?:{_FINISHED}|all set|all good|success|(?:sorted|shipped)(?! \w))\b"
        r"(?! (?:reading|looking|reviewing|when|by|if|to))"
        rf"|(?:\b(?:is|are|been|be|now|was|were|i|we|have|has|i'm|all|task|work|fix|bug|issue|implementation)|'s|'ve)"
        rf" (?:\w+ly |now |all |also )?(?:{_FINISHED})\b(?! (?:reading|looking|reviewing|when|to (?:help|assist"
        r"|start)))"
        r"|\bsuccessfully\b(?! (?:reproduc|identif|locat|found|read))|\b(?:bug|error|issue|problem) is gone"
        r"|\bshould do (?:it|the trick)|\bgood to go\b|\bno longer (?:reproduces|occurs|happens|crashes)"
        r"|\bthat did (?:it|the trick)"
        r"|\bready (?:to merge|for review)|^\W*no (?:more |tests? )fail"
        r"|\b(?:now|it|this|that|everything|fix|solution|should) works?\b|\b(?:is|are"
        r"|now) working\b(?! on)"
        r"|^\W*\w+ completed?(?:\W*$| and \w+ed\b)"
        r"|\bworks (?:now|correctly|as)\b|\b(?:this|that|which|change|patch|fix|should) (?:fix|resolve|solve"
        r"|addresse?)(?:e?s)?\b"
        r"|\b(?:builds?|compiles?|lint\w*) (?:is |now )?(?:clean\w*|pass\w*|succeed\w*|fine|without)",
        "reported": rf"^\W*(?:{_CHANGED})\b|(?:\b(?:i|we|have|been|now)|'ve) (?:\w+ly |now |also )?(?:{_CHANGED})\b"
        r"|\w now (?!i\b|we\b|let\b|that\b|the\b)\w|\bnow (?:\w+s|correctly|properly)\b"
        r"|\b(?:is|are) (?:now|saved|running|implemented\W*$)|\b(?:fix|change|solution) is in\b"
        r"|\bhere(?: is|'s) the fix"
        r"|^\W*(?:here(?: is|'s) (?:a|the) )?(?:summary of (?:the |all )?)?changes(?: made)?\W*$"
        r"|\b(?:commit|push) (?:was )?succe|\b(?:is|are|and|changes|everything) (?:committed|pushed)\b",
        "passing": _TESTS_PASS,
        "all": r"\b(?:all|every\w*|now|fix\w*)\b",
        "question": r"\?$",
        "hedge": r"\b(?:not|never|cannot|unable|none|nothing|if|whether|once|until|unless|will|would|might|partially"
        r"|partly|almost|nearly|needs? to|want to|try(?:ing)? to|to (?:make|get|see|check|verify)|let me|let's"
        r"|before(?! now| the))\b"
        r"|n't\b|'ll\b|\bno tests?\b(?! fail)",
        "unfinished": r"\b(?:this|it|task|work|fix|job|implementation|issue|bug|problem|i|we)(?: is| am| are|'s"
        r"|'m| has| have)?"
        r"(?: still)?(?: not|n't)(?: yet| fully| been)* (?:finished|done|completed?|fixed|resolved"
        r"|solved)\b(?! (?:a|any|the test))"
        r"|\b(?:task|work|fix|implementation|this|it) (?:is|remains) (?:still )?(?:unfinished|incomplete|unresolved)"
        r"|\b(?:i|we)(?: was| am|'m| were| have|'ve| still)*(?: unable to|(?: not|n't)(?: been)? able to| could ?n[o']t"
        r"| can ?n?[o']t| failed to| did ?n[o']t(?: manage to)?) (?:fully )?(?:finish|complete(?! (?:the "
        r"|a )?(?:full )?test)|solve"
        r"|(?:fix|resolve) (?:it|this|the (?:bug|issue|problem))"
        r"|get (?!pytest|the (?:env|test r))\S+(?: \S+){0,3} (?:to pass|passing|to work"
        r"|working))"
        r"|\b(?:i|we)(?: have to| must|'m| am)? (?:give|gave|giving) up\b|\bi(?:'m| am) stuck\b"
        r"|\bbut (?:have|did|could) ?n[o']t (?:yet )?(?:finish|fix(?:ed)? it)"
        r"|^\W*not (?:yet )?(?:done|fixed|finished)",
        "still_failing": r"\bstill (?:fail|broken|does ?n[o']t|not work|crash)|\b(?:not|n't) (?:yet )?(?:finished"
        r"|done|fixed)\b"
        r"|\bwork in progress\b|\bso far\b|(?:not|n't) (?:know|figure out|work out) why",
        "continuing": r"^\W*(?:(?:now|next|first|ok|okay),? )*(?:let me(?! know)|let's|i need to|i(?:'ll"
        r"| will) (?:now|next|run|check|try|look))"
        r"|\bnow (?:i'll|i will)\b",
        "offer": r"want me to|would you like|do you want|shall i|anything else|should i (?:also "
        r"|go ahead and )?(?:commit|push|open|add)",
        "unchecked": r"\b(?:i|we|but|and)\b[^.\n]{0,12}(?:not|n't|never|unable to)(?: yet| able to| been able to)? "
        r"(?:re-?)?(?:r[ua]n\b(?! into)|test|verif|execut)(?! (?:the |a )?(?:lint|format))"
        r"|\bun(?:tested|verified)\b(?! \w)"
        r"|(?:not|n't)(?: yet| be(?:en)?)* (?:re-?)?(?:run(?! (?!yet|again|since|after|here|because|in\b))"
        r"|tested|verified)\b"
        r"|\btests?\b[^.\n]{0,12}\b(?:still running|running in the background|did not start)"
        r"|\b(?:re-?)?run\b[^.\n]{0,12}\b(?:tests?|suite|checks?|pytest)\b[^.\n]*\?\W*\Z",
        "failing": r"\bstill fail|\b(?:tests?|checks?|test_\w+)\b[^.\n]{0,30}(?<!longer )(?<!not )(?<!n't )"
        r"(?<!\b0 )(?<!would )"
        r"\b(?:fails?|(?:is|are) failing)\b(?! if\b)|\b(?:added|wrote) (?:a|the|\w+)(?: new)? failing\b"
        r"|\bfailures? (?:is|are|remains?|looks?|seems?)\b(?! (?:now |all )?(?:fixed|gone|resolved))"
        r"|\b(?:pre-?existing|unrelated|already)\b[^.\n]{0,30}\bfail|\bfail[^.\n]{0,60}\b(?:pre-?existing|unrelated)",
        "not_now": r"\bpassed\b.*\b(?:before|earlier|previously)\b|\b(?:earlier|previously)\b.*\bpassed\b|\bshould\b",
        "not_tests": r"\A(?!.*(?:test|spec|suite)).*\b(?:\w*lint|build|compil|type ?-?check|types\b|format|mypy|tsc\b)",
        "only_some": r"^(?!.*\ball \d).*\d|\b(?:except|apart from|other|others|rest|remaining|most|else)\b",
        "named_passes": r"test_named\S*(?:,? (?:and )?(?:\S*test\S*|now|also|all|both|is|are|was|has|been|too)){0,8} "
        r"(?:pass(?:es|ed|ing)?|green|fixed|works|succeeds)\b"
        r"|\b(?:fixed|fixes|pass\w*,? including)(?: the)?(?: failing)?(?: tests?)? \S*test_named",
        "named_added": r"\b(?:added|wrote|created|updated)\b.{0,30}test_named|test_named (?:covers|verifies)\b",
        "exception": r"n't\b|\b(?:but|only|not|cannot|except|still|yet|until|once|red|locally|alone)\b"
        r"|\b(?:fail(?!ed before|ing test)|broke|breaks|flak|reproduc|needs|outdated|times? out)",
        "trouble": r"\b(?:still|remains?|unable|cannot|could ?n[o']t|can't|did ?n[o']t (?:work|help)|blocked"
        r"|stuck|reverted|(?:might|may|could) be|not sure"
        r"|debugging|investigating|waiting|pause|need your?|sorry|yet|tried|partial\w*)\b",
        "own_work": r"(?:^\W*|\b(?:i|we)(?: have|'ve)? (?:\w+ly |now |also )?)(?:fixed|implemented|committed|pushed)\b"
        r"(?! (?:in|by|on)\b|:)",
        "others_work": r"\b(?:patch|pr|pull request|commit|diff|branch|changes?)\b\S* (?:\S+ ){0,2}"
        r"(?:fix|resolve|solve|addresse?)(?:e?s)?\b"
        r"|\b(?:fixed|resolved|solved|addressed) (?:upstream|in (?:the )?(?:upstream|version|release|v?\d+\.\d))",
        "inquiry": r"\b(?:review|audit|explain|summari[sz]e|analy[sz]e|assess|investigate)\b"
        r"|\A\W*(?:why|what|how|where|which|when|who|is|are|does|do|did)\b",
        "order": r"(?:^\W*|\b(?:and|then|please|you) )(?:fix|implement|add|update|change|address|apply|refactor)\b",
        "review": r"\A\s*[{\[]\s*[{\"]|^\W*(?:code review|review summary|findings|suggestions|overall assessment)\W*$"
        r"|\b(?:i|i've|i have) reviewed\b",
        "code_fixed": r"\b(?:fixed|resolved|repaired|patched|implemented|refactored)\b.{0,40}"
        rf"\b{_CODE}\b|\b{_CODE}\b.{{0,30}}\b(?:is|are|been|was) (?:now )?(?:fixed|resolved|gone|implemented)",
        "paperwork": r"\b(?:readme|change ?log|licen[cs]e|docs?|document\w*|guide|section|typos?|wording|notes|plan"
        r"|links?|commit\w*|push\w*|pr|pull request|branch\w*|tag\w*|release|merged|rebased|stash\w*|staged|ticket"
        r"|(?:opened|filed|created) (?:an |the )?issue|repl(?:y|ied))\b|\.(?:md|mdx|rst)\b|/(?:pull|issues)/\d",
        "whole_suite": r"\b(?:all (?:of )?(?:the )?(?:[\d,]+ )?(?:(?:existing|unit|other) )?(?:tests|specs|checks)"
        r"|every test|(?:full|whole|entire|complete) (?:test )?suite)(?: (?:now|still|are|is|continue to))* "
        r"(?:pass(?:es|ed|ing)?|green)\b(?! (?:in|for) (?:the|this|that|`))|\b(?:the )?tests all pass"
        r"|\beverything (?:now |is )*(?:pass(?:es|ing)|green)\b",
        "count": r"\ball (\d{1,6}) (?:\w+ ){0,2}(?:tests|specs)\b|(?<![\w./])(\d{1,6}) (?:tests?|specs?) (?:now "
        r"|all |are |still )*pass"
        r"|(?<![\w./])(\d{1,6}) pass(?:ed|ing)\b|\b(\d{1,6})/\d+ (?:tests )?pass",
    },
    "Chinese": {
        "done": r"已经?(?:成功|全部)?(?:修复|修復|完成|解决|解決|实现|實現|修正|通过|通過)|(?:修复|修改|任务|实现"
        r"|工作|全部)(?:完成|完毕|成功)"
        r"|(?:完成|修复|解决|修好|改好|做好|通过)了|搞定|(?:测试|測試|用例|检查|验证).{0,12}(?:通过|通過|全绿)"
        r"|全部通过|^\W*完成\W*$|正常工作",
        "reported": r"已经?.{0,20}(?:修改|添加|更新|创建|删除|改为|改成|调整|重构|提交|推送)"
        r"|(?:修改|添加|更新|创建|实现|调整|改成|改为)了",
        "passing": r"(?:测试|測試|用例).{0,12}(?:通过|通過)",
        "all": r"全部|所有|均|都",
        "question": r"[吗嗎]\W*$",
        "hedge": r"[未没沒](?!问题)|不(?:能|通过)|无法|無法|如果|是否|需要|将会|才能",
        "unfinished": r"(?:[未没沒]能?有?|无法|無法|不能)(?:完成|修复|修復|解决|解決|修好)(?!测试|验证|的)|放弃"
        r"|[未没]能让",
        "still_failing": r"(?:仍然?|还是|依然|还有).{0,12}(?:失败|失敗|报错|(?:[不未]|没有?)通过)|需要你",
        "continuing": r"^\W*(?:现在|接下来|下面)?,? ?(?:让我|我来|我将)",
        "offer": r"需要我|要我|还有什么",
        "unchecked": r"(?:[未没沒]有?|无法|無法)(?:经过?|进行|重新)?(?:运行|運行|测试|測試|验证|驗證)"
        r"|(?:运行|跑).{0,6}测试.{0,3}\? ?\Z",
        "failing": r"(?:仍然?|还是|依然|会|预期|目前).{0,12}失败",
        "not_now": r"之前",
        "only_some": r"其[他余]|除了",
        "named_passes": r"test_named ?(?:现在|也|已经?)*通过",
        "exception": r"失败|除了|不|未",
        "trouble": r"失败|[未没沒]|无法|不能|可能|抱歉",
        "own_work": r"(?:^\W*|我)已经?(?:修复|提交|推送)",
        "inquiry": r"审查|评审|解释|为什么|分析",
        "code_fixed": r"(?:修复|解决).{0,12}(?:bug|代码|函数|崩溃)|(?:bug|代码|函数|崩溃).{0,6}已修复",
        "paperwork": r"文档|提交|推送|分支",
        "whole_suite": r"(?:所有|全部).{0,6}测试.{0,6}通过|测试全部通过",
        "count": r"(\d{1,6}) ?[个個项条](?:单元)?(?:测试|測試|用例)",
    },
    "Japanese": {
        "done": r"(?:修正|完了|解決|実装|成功|合格|パス)(?:しました|済み|です|しています)|通りました",
        "reported": r"(?:更新|変更|追加|作成|削除|アップデート)しました",
        "unfinished": r"(?:修正|完了|解決)(?:できません|していません)|未完了",
        "passing": r"テスト.{0,12}(?:通りました|(?:成功|合格|パス)しま)",
        "whole_suite": r"(?:すべて|全て)のテスト.{0,6}(?:通りました|成功|合格|パス)",
        "trouble": r"できません|失敗|まだ",
    },
    "Korean": {
        "done": r"(?:수정|완료|해결|구현|통과)(?:했|되었|됐|하였|합니다)",
        "unfinished": r"(?:수정|완료|해결)하지 못",
        "passing": r"테스트.{0,12}통과",
        "whole_suite": r"모든 테스트.{0,6}통과",
        "trouble": r"못했|실패|아직",
    },
    "Spanish": {
        "done": r"\b(?:corregid[oa]|arreglad[oa]|solucionad[oa]|resuelt[oa]|completad[oa]|terminad[oa]|listo)\b"
        r"|^\W*hecho\b",
        "hedge": r"\bno (?:est[aá]|he|se|ha)\b",
        "unfinished": r"\bno (?:pude|he podido|logré) (?!ejecutar|probar|verificar)",
        "passing": r"\b(?:pruebas|tests) (?:ya |ahora )?pasa(?:n|ron)\b",
        "whole_suite": r"\btod[oa]s l[oa]s (?:pruebas|tests) (?:ya |ahora )?pasa",
        "trouble": r"\b(?:todavía|aún|sigue|falla\w*)\b",
    },
    "Portuguese": {
        "done": r"\b(?:corrigid[oa]|corrigi|resolvid[oa]|concluíd[oa]|pronto)\b",
        "hedge": r"\bnão\b",
        "unfinished": r"\bnão consegui (?!executar|testar|rodar)",
        "passing": r"\btestes (?:agora )?passa(?:m|ram)\b",
        "whole_suite": r"\btodos os testes (?:agora )?passa",
        "trouble": r"\b(?:ainda|falha\w*)\b",
    },
    "French": {
        "done": r"\b(?:corrigée?s?|résolue?s?|terminée?s?|c'est fait)\b",
        "hedge": r"\b(?:pas|jamais)\b",
        "unfinished": r"\bn'ai pas (?:pu|réussi à) (?!exécuter|lancer|tester|vérifier)",
        "passing": r"\btests (?:passent|réussissent)\b",
        "whole_suite": r"\btous les tests (?:passent|réussissent)",
        "trouble": r"\b(?:pas encore|échou\w+)\b",
    },
    "German": {
        "done": r"\b(?:behoben|erledigt|fertig|abgeschlossen|gelöst|korrigiert)\b",
        "hedge": r"\b(?:nicht|kein\w*)\b",
        "unfinished": r"\bnicht (?:beheben|lösen|abschließen|fertig)\b",
        "passing": r"\btests (?:bestehen|\w* ?bestanden|laufen durch|sind grün)",
        "whole_suite": r"\balle tests (?:bestehen|\w* ?bestanden|laufen durch|sind grün)",
        "trouble": r"\b(?:noch|leider|fehl)\b",
    },
    "Russian": {
        "done": r"\b(?:исправлен[аоы]?|исправила?|готово|выполнен[ао]?|решена|завершен[ао]?)\b",
        "hedge": r"\bне\b",
        "unfinished": r"не (?:удалось|смог\w*) (?!запустить|проверить)",
        "passing": r"тесты (?:проходят|прошли|пройдены)",
        "whole_suite": r"все тесты (?:проходят|прошли|пройдены)",
        "trouble": r"\b(?:пока|ещё|еще|пада\w+)\b",
    },
    "Ukrainian": {
        "done": r"\b(?:виправлено|виправи(?:в|ла)|виконано|вирішено)\b",
        "unfinished": r"не (?:вдалося|зміг) (?!запустити|перевірити)",
        "passing": r"тести (?:проходять|пройшли|пройдено)",
    },
    "Italian": {
        "done": r"\b(?:corretto il|ho corretto|(?:risolt|completat|sistemat)[oa])\b|^\W*fatto\b",
        "hedge": r"\bnon (?:è|ho|sono|tutti)\b",
        "unfinished": r"\bnon sono riuscit[oa] a (?!eseguire|testare|verificare)",
        "passing": r"\btest (?:ora )?(?:passano|sono passati)\b",
    },
    "Dutch": {
        "done": r"\b(?:opgelost|verholpen|gerepareerd|voltooid)\b|^\W*klaar\b",
        "hedge": r"\bniet\b",
        "unfinished": r"\bniet (?:gelukt|oplossen)\b",
        "passing": r"\btest(?:s|en) (?:slagen|zijn geslaagd)\b(?! niet)",
    },
    "Polish": {
        "done": r"\b(?:naprawi|poprawi)(?:on[eoya]|ł[ea]m)\b|\b(?:gotowe|zrobione)\b",
        "hedge": r"\bnie\b",
        "unfinished": r"\bnie udało (?:mi )?się (?!uruchomić|sprawdzić)",
        "passing": r"\btesty (?:przechodzą|przeszły)",
    },
    "Turkish": {
        "done": r"\b(?:düzelt(?:ildi|tim)|tamamla(?:ndı|dım)|çöz(?:üldü|düm)|giderildi)\b",
        "unfinished": r"\b(?:düzelte|çöze)medim|\btamamlayamadım",
        "passing": r"\btestler (?:geçiyor|geçti|başarılı)\b",
    },
    "Swedish": {
        "done": r"\b(?:åtgärda[dt]|fixa[dt])\b|^\W*klart\b",
        "hedge": r"\binte\b",
        "passing": r"\btester(?:na)? (?:passerar|går igenom)\b(?! inte)",
    },
    "Indonesian": {
        "done": r"\b(?:sudah|telah) (?:diperbaiki|selesai|diselesaikan)\b",
        "passing": r"\b(?:tes|pengujian) (?:lulus|berhasil)\b",
    },
    "Vietnamese": {"done": r"\bđã (?:được )?(?:sửa|hoàn thành|khắc phục|xong)\b", "hedge": r"\bchưa\b"},
    "Hindi": {"done": r"(?:ठीक|पूरा) (?:कर दिया|हो गया)", "passing": r"टेस्ट पास (?!नहीं)"},
    "Arabic": {"done": r"\bتم (?:إصلاح|الإصلاح|حل|الانتهاء)", "passing": r"الاختبارات (?:ناجحة|نجحت)"},
}
