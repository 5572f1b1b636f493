// Saves a whole page as a picture. Arguments: .tools, the page's URL, the picture's path.
const [tools, url, path] = process.argv.slice(2);
const { chromium } = require(`${tools}/playwright/node_modules/playwright-core`);

(async () => {
  const browser = await chromium.launch({ executablePath: `${tools}/bin/chromium` });
  const page = await browser.newPage({ viewport: { width: 840, height: 400 }, deviceScaleFactor: 2 });
  await page.goto(url);
  await page.screenshot({ path, fullPage: true });
  await browser.close();
})();
