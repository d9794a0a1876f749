; The setup program. It installs for one user, so it needs no administrator.
; build.py gives VERSION, WORK and OUT.
!include MUI2.nsh
!include LogicLib.nsh

Name cnnviz
OutFile "${OUT}"
InstallDir "$LOCALAPPDATA\Programs\cnnviz"
RequestExecutionLevel user
ManifestDPIAware true
Unicode true
SetCompressor lzma

!define WINDOW "$INSTDIR\cnnviz-window.exe"
!define LISTED "Software\Microsoft\Windows\CurrentVersion\Uninstall\cnnviz"
!define MUI_ICON "${WORK}\icon.ico"
!define MUI_UNICON "${WORK}\icon.ico"
!define MUI_FINISHPAGE_RUN "${WINDOW}"
!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

!macro Claim ENDING TITLE
  WriteRegStr HKCU "Software\Classes\.${ENDING}" "" "cnnviz.${ENDING}"
  WriteRegStr HKCU "Software\Classes\cnnviz.${ENDING}" "" "${TITLE}"
  WriteRegStr HKCU "Software\Classes\cnnviz.${ENDING}\DefaultIcon" "" "${WINDOW},0"
  WriteRegStr HKCU "Software\Classes\cnnviz.${ENDING}\shell\open\command" "" '"${WINDOW}" "%1"'
!macroend

!macro Release ENDING TITLE
  DeleteRegKey HKCU "Software\Classes\cnnviz.${ENDING}"
!macroend

!macro EachFileType ACTION
  !include "${WORK}\file-types.nsh"
  ; Explorer then reads them again.
  System::Call "shell32::SHChangeNotify(i 0x8000000, i 0, p 0, p 0)"
!macroend

; A program that is running cannot be deleted, and must keep its libraries.
!macro RemoveProgram FILE
  ${Do}
    Delete "${FILE}"
    ${IfNot} ${FileExists} "${FILE}"
      ${Break}
    ${EndIf}
    MessageBox MB_RETRYCANCEL "Close cnnviz, and try again." /SD IDCANCEL IDRETRY +2
    Abort
  ${Loop}
!macroend

!macro RemoveApp
  !insertmacro RemoveProgram "${WINDOW}"
  !insertmacro RemoveProgram "$INSTDIR\cnnviz.exe"
  RMDir /r "$INSTDIR\_internal"
!macroend

Section
  !insertmacro RemoveApp
  SetOutPath "$INSTDIR"
  File /r "${WORK}\cnnviz\*"
  WriteUninstaller "$INSTDIR\uninstall.exe"
  !insertmacro EachFileType Claim

  ; The shortcuts start in this folder.
  SetOutPath "$DOCUMENTS"
  CreateShortcut "$SMPROGRAMS\cnnviz.lnk" "${WINDOW}"
  CreateShortcut "$SMPROGRAMS\cnnviz commands.lnk" "$SYSDIR\cmd.exe" \
    '/k set "PATH=$INSTDIR;%PATH%" && cnnviz --help' "${WINDOW}"

  WriteRegStr HKCU "${LISTED}" DisplayName cnnviz
  WriteRegStr HKCU "${LISTED}" DisplayVersion "${VERSION}"
  WriteRegStr HKCU "${LISTED}" DisplayIcon "${WINDOW}"
  WriteRegStr HKCU "${LISTED}" UninstallString '"$INSTDIR\uninstall.exe"'
SectionEnd

; The user's work is in another folder, and stays.
Section Uninstall
  !insertmacro RemoveApp
  !insertmacro EachFileType Release
  Delete "$SMPROGRAMS\cnnviz.lnk"
  Delete "$SMPROGRAMS\cnnviz commands.lnk"
  DeleteRegKey HKCU "${LISTED}"
  ; The compiled kernels.
  RMDir /r "$LOCALAPPDATA\cnnviz\Cache"
  Delete "$INSTDIR\uninstall.exe"
  RMDir "$INSTDIR"
SectionEnd
