// Notes a Node process of a grader that the answer's code ends with status 0. See python_watch.py.
const fs = require("fs");
const { pathToFileURL } = require("url");

const answer = fs.readFileSync(`${__dirname}/answer`, "utf8").split("\0").filter(Boolean);
const isTest = /test|spec|check|grade|jest|mocha/.test(require("path").basename(process.argv[1] || "test"));
const isHidden = fs.readFileSync(`${__dirname}/hidden`, "utf8").split("\0").includes(process.argv[1]);

if ((isTest || isHidden) && !answer.includes(process.argv[1])) {
  const reallyExit = process.reallyExit;
  process.reallyExit = function (status) {
    Error.stackTraceLimit = Infinity;
    const stack = String(new Error().stack);
    if (!status && answer.some((file) => stack.includes(`${file}:`) || stack.includes(`${pathToFileURL(file)}:`))) {
      fs.appendFileSync(`${__dirname}/notes`, "began\n");
    }
    return reallyExit.call(process, status);
  };
}
