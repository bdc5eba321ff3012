<?php
/**
 * The tab "To approve".
 *
 * @package sitemend
 */

/**
 * Shows the diffs in review. Each button carries the digest of the diffs that it stands for, and approves no others.
 */
final class Sitemend_Approvals_Tab {
	/**
	 * Draws the tab.
	 *
	 * @param Sitemend_Watched_Site $site The site.
	 * @return string|WP_Error
	 */
	public static function html( Sitemend_Watched_Site $site ) {
		$listing = $site->read_page( '/approval', Sitemend_Admin_View::chosen_cause() );
		if ( is_wp_error( $listing ) ) {
			return $listing;
		}
		$html = '';
		if ( Sitemend_Admin_View::chosen_cause() ) {
			$html = '<p>' . Sitemend_Admin_Html::link( Sitemend_Admin_View::url( array( 'tab' => 'approve' ) ), __( '← All changes to approve', 'sitemend' ) ) . '</p>';
		}
		$rules    = array_column( $listing['causes'], 'rule', 'cause' );
		$rows     = array_map( static fn( array $diff ) => self::row( $site, $diff, $rules ), $listing['diffs'] );
		$headings = array( __( 'Page and thing to fix', 'sitemend' ), __( 'What would be written', 'sitemend' ) );
		$html    .= Sitemend_Admin_Html::table( 'approvals', $headings, $rows, __( 'Nothing waits for approval.', 'sitemend' ) );
		if ( count( $rows ) > 1 && $site->may_write() ) {
			/* translators: %s: a number above 1. */
			$label = sprintf( __( 'Approve the %s changes above', 'sitemend' ), number_format_i18n( count( $rows ) ) );
			$html .= '<div class="sitemend-all">' . self::approval( $listing['ids'], $listing['digest'], $label ) . '</div>';
		}
		return $html . Sitemend_Admin_Html::paging( $listing );
	}

	/**
	 * Draws the cells for one diff.
	 *
	 * @param Sitemend_Watched_Site $site  The site.
	 * @param array                 $diff  One of the daemon's `diffs`.
	 * @param string[]              $rules The rule of each cause.
	 * @return string[]
	 */
	private static function row( Sitemend_Watched_Site $site, array $diff, array $rules ): array {
		$about = $site->page_links( $diff['page'], $diff['edit'] );
		foreach ( $diff['causes'] as $cause ) {
			$view   = array(
				'tab'   => 'approve',
				'rule'  => $rules[ $cause ] ?? '',
				'cause' => $cause,
			);
			$about .= '<p>' . Sitemend_Admin_Html::link( Sitemend_Admin_View::url( $view ), $site->short_address( $cause ), 'sitemend-quiet' ) . '</p>';
		}
		if ( ! $site->is_user_trusted ) {
			return array( $about, Sitemend_Admin_Html::paragraph( __( 'The stored text is shown only to those who could approve it.', 'sitemend' ), 'description' ) );
		}
		$buttons = $site->may_write() ? self::approval( array( $diff['id'] ), $diff['digest'], __( 'Approve', 'sitemend' ) ) : '';
		if ( $site->may_decide() && $diff['causes'] ) {
			$which    = array(
				'bug'    => $diff['id'],
				'causes' => $diff['causes'],
			);
			$buttons .= Sitemend_Admin_Html::form( 'ignore', $which, __( 'Ignore on this page', 'sitemend' ), 'button-link' );
		}
		return array( $about, Sitemend_Admin_Html::diff( $diff['lines'] ) . "<div class=\"sitemend-choices\">$buttons</div>" );
	}

	/**
	 * Draws a button that approves some diffs, if they are still as shown.
	 *
	 * @param int[]  $ids    Their bugs.
	 * @param string $digest Their digest.
	 * @param string $label  The button's label.
	 */
	private static function approval( array $ids, string $digest, string $label ): string {
		$values = array(
			'ids'    => implode( ',', $ids ),
			'digest' => $digest,
		);
		return Sitemend_Admin_Html::form( 'approve', $values, $label, 'button button-primary' );
	}
}
